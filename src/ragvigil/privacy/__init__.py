"""Redaction. `detection` finds personal values in a text, and `redaction` replaces them."""

from ragvigil.privacy.redaction import redacted, redacted_row

__all__ = ["redacted", "redacted_row"]
