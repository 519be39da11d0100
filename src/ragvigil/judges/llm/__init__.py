"""A judge on any OpenAI-compatible server, or on a Ragas LLM that the user made.

From the top down: `judge` gets a checked reply to a prompt, and pays for it once; `client` writes
the request with the fields that the server takes; `transport` retries it, within the `limiter`
and the `budget`; `server` or `ragas_llm` sends it.
"""

REVISION = 1
"""Part of the judge's name and of every stored reply's key. Raise it when scores can change."""
