"""Telling people: what is due, its wording for each channel, and its delivery."""
