"""Queries on the tables, shared by the page, the messages and the terminal."""
