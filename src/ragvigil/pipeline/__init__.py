"""A run of the monitor, step by step. Nothing here imports Prefect."""
