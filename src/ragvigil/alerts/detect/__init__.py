"""Finding incidents: in the scores, and in the health of the monitor itself."""
