"""Writes each score and its reason to Langfuse, Phoenix or MLflow, on the trace that it is of."""
