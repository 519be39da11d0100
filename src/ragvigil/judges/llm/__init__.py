"""A judge on any OpenAI-compatible server.

From the top down: `judge` runs a batch; `recipes` and `compact` turn a trace into questions, and
replies into evidence; `asking` gets a checked reply to one question, once; `client` words a
request in the server's `dialect`; `transport` gets it over the `wire`, within `limiter` and
`budget`.
"""

REVISION = 1
"""Part of the judge's name and of every stored reply's key. Raise it when scores can change."""
