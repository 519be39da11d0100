"""Which language a text is in, and which languages the judge has been measured on."""

import re
from functools import cache, lru_cache
from typing import Any

from ragvigil.judges.local.words import WORD

MEASURED = frozenset(["ar", "de", "es", "fr", "hi", "ja", "pt", "ru", "zh"])
"""Besides English."""

_SAMPLE = 2000
_ENGLISH_ONLY = frozenset(
    """the and you your with that this from have not what how when where which who why does can it
    they there our yes""".split()  # noqa: SIM905
)
_NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|[!-~]{0,99}[/@_=][!-~]*|[\d!-&(-/:-@]", re.DOTALL)
_LEAST_ODDS = 200
_READABLE = ("en", "pcm", "zxx")
"""English; Nigerian Pidgin, which terse English is taken for; and no language at all."""


def foreign_language(text: str) -> str | None:
    """The ISO 639 code of the text's language, or None if it is English or too short to tell."""
    return _language_of(text[:_SAMPLE])


@lru_cache(maxsize=2048)  # Each metric of a trace asks about the same texts.
def _language_of(sample: str) -> str | None:
    prose = _NOT_PROSE.sub(" ", sample)
    words = [word for word in WORD.findall(prose) if any(map(str.isalpha, word))]
    other_script = sum(max(filter(str.isalpha, word)) >= "\u0370" for word in words)
    if other_script > 0.3 * len(words):
        return _likeliest(_chances(re.sub(r"[A-Za-z]+ ?", "", prose)))
    if sum(word.lower() in _ENGLISH_ONLY for word in words) >= max(1, len(words) / 14):
        return None
    # Names and lists of products look foreign, so words in lower case must make the case.
    if sum(word.islower() for word in words) < max(1, len(words) / 3):
        return None
    chances = _chances(" ".join(words))
    likeliest = _likeliest(chances)
    is_sure = chances[likeliest] >= _LEAST_ODDS * chances["en"]
    return likeliest if is_sure and likeliest not in _READABLE else None


def _likeliest(chances: dict[str, float]) -> str:
    """Short Spanish is often taken for Galician, so the measured languages get a head start."""
    return max(chances, key=lambda code: chances[code] * (_LEAST_ODDS if code in MEASURED else 1))


def _chances(prose: str) -> dict[str, float]:
    return dict(_identifier().rank(prose.encode(errors="ignore").decode()))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
