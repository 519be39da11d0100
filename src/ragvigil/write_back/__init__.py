"""Writes each score and its reason to Langfuse, Phoenix or MLflow, on the trace that it is of."""

from ragvigil.write_back.sending import WriteBackProgress, send_scores

__all__ = ["WriteBackProgress", "send_scores"]
