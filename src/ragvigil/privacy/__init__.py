"""Redaction. `detection` finds personal values in a text, and `redaction` replaces them."""

from ragvigil.privacy.redaction import PLACEHOLDER, redacted, redacted_row

__all__ = ["PLACEHOLDER", "redacted", "redacted_row"]
