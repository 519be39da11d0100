"""The schedules, and the files for running and watching ragvigil in production."""
