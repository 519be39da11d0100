"""Judges give evidence: claims, verdicts and similarities."""
