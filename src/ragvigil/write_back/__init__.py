"""Writes each score and its reason to Langfuse, Phoenix or MLflow, on the trace that it is of."""

from ragvigil.write_back.sending import Progress, send_scores

__all__ = ["Progress", "send_scores"]
