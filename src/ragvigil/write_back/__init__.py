"""Writes each score and its reason to its trace in Langfuse, Phoenix or MLflow."""
