"""Errors that a user can act on.

A message is one line that names the cause and the remedy. It never quotes trace text or a secret,
because Prefect stores exception messages.
"""


class RagvigilError(Exception):
    exit_code = 3


class UsageError(RagvigilError, ValueError):
    """Wrong usage, settings or input. A rerun does not help until it is mended."""

    exit_code = 2


class RunError(RagvigilError):
    """The run could not finish. Nothing is lost, and a rerun carries on."""
