"""Rebuilds what the local judge ships: `python -m training`. See docs/local-judge.md."""
