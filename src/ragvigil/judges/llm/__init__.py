"""A judge on any OpenAI-compatible server.

From the top down: `judge` runs a batch; `recipes` and `compact` turn a trace into questions, and
replies into evidence; `asking` gets a checked reply to one question, once; `client` gets one
request through, within `limiter` and `budget`, in the `dialect` that the server speaks.
"""

REVISION = 1
"""Part of the judge's name and of every stored reply's key. Raise it when scores can change."""
