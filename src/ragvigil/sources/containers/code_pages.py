"""Lines of a table that are not UTF-8: in the code page that the user names, or in Windows-1252.

Almost any bytes decode as Windows-1252, which garbles text in another code page. So it is assumed
only where the result looks Western European. No other code page is guessed: that is often wrong.
"""

import re
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

UNKNOWN_ENCODING = (
    "The text is neither UTF-8 nor in the code page that was tried. Save the file as UTF-8, or "
    "name its code page in `fields.encoding`, such as cp1250, cp1251 or cp932."
)
_PHRASE = re.compile(rb"[ -~]{0,40}[\x80-\xff][ -\xff]{0,40}")
_BYTES_SAMPLED, _PHRASES_SAMPLED = 100_000, 200
_NOT_WESTERN = {"az", "bs", "cs", "hr", "hu", "lt", "lv", "pl", "ro", "sk", "sl", "sr", "tk", "tr"}
"""Languages in Latin script that need letters which Windows-1252 lacks."""
_LEAST_CHANCE = 0.9


@dataclass(slots=True)
class CodePage:
    """The code page of one file."""

    named: str | None = None
    is_assumed: bool = False
    """True once a line has been taken for Windows-1252."""

    def of(self, data: bytes) -> str | None:
        """What to decode these lines with, or None if that is not known."""
        if self.named or not _may_be_windows_1252(data):
            return self.named
        self.is_assumed = True
        return "cp1252"


def _may_be_windows_1252(data: bytes) -> bool:
    from charset_normalizer import from_bytes

    # Rules out non-Latin scripts. The default threshold would also rule out a price in euros.
    if not from_bytes(data, cp_isolation=["cp1252"], threshold=1.1, enable_fallback=False):
        return False
    # Only the words near an accent tell the language, since the rest may be English.
    phrases = islice(_PHRASE.finditer(data[:_BYTES_SAMPLED]), _PHRASES_SAMPLED)
    text = b" ".join(phrase[0] for phrase in phrases).decode("cp1252", "ignore")
    chances = (chance for code, chance in _languages().rank(text) if code in _NOT_WESTERN)
    return bool(sum(chances) < _LEAST_CHANCE)


@cache
def _languages() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
