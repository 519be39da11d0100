"""The models know English alone. This finds the texts that are in another language."""

import re
from functools import cache
from typing import Any

_SAMPLE = 2000
_ENGLISH_ONLY = re.compile(
    r"\b(?:the|and|you|your|with|that|this|from|have|not|what|how|when|where|which|who|why"
    r"|does|can|it|they|there|our|yes)\b"
)
_NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|\S{0,99}[/@_=]\S*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_LEAST_ODDS = 200
_READABLE = ("en", "pcm", "zxx")
"""English; Nigerian Pidgin, which terse English is taken for; and no language at all."""


def foreign_language(text: str) -> str | None:
    """The ISO 639 code of the text's language, or None if it is English or too short to tell."""
    words = _WORD.findall(_NOT_PROSE.sub(" ", text[:_SAMPLE]))
    prose = " ".join(words)
    if len(_ENGLISH_ONLY.findall(prose.lower())) >= max(1, len(words) / 14):
        return None
    is_latin = sum(letter < "\u0250" for letter in prose) >= 0.7 * len(prose)
    # Names and lists of products look foreign, so words in lower case must make the case.
    if is_latin and sum(word.islower() for word in words) < max(1, len(words) / 3):
        return None
    chances: dict[str, float] = dict(_identifier().rank(prose))
    likeliest = max(chances, key=lambda language: chances[language])
    is_sure = not is_latin or chances[likeliest] >= _LEAST_ODDS * chances["en"]
    return likeliest if is_sure and likeliest not in _READABLE else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
