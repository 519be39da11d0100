"""The models know English alone. This finds the texts that are in another language."""

import re
from functools import cache
from typing import Any

_SAMPLE = 2000
_ENGLISH_ONLY = re.compile(
    r"\b(?:the|and|you|your|with|that|this|from|have|are|not|what|how|when|where|which|who|why"
    r"|does|can|will|it|they|there|our|yes)\b"
)
_NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|\S{0,99}[/@_=]\S*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_LEAST_WORDS = 4
_LEAST_CONFIDENCE = 0.6


def foreign_language(text: str) -> str | None:
    """The ISO 639 code of the text's language, or None if it is English or too short to tell."""
    words = _WORD.findall(_NOT_PROSE.sub(" ", text[:_SAMPLE]))
    prose = " ".join(words)
    if len(_ENGLISH_ONLY.findall(prose.lower())) >= max(1, len(words) / 14):
        return None
    is_latin = sum(letter < "\u0250" for letter in prose) >= 0.7 * len(prose)
    # Names and lists of products look foreign, so words in lower case must make the case.
    if is_latin and sum(word.islower() for word in words) < max(_LEAST_WORDS, len(words) / 3):
        return None
    language, confidence = _identifier().classify(prose)
    is_sure = confidence >= _LEAST_CONFIDENCE or not is_latin
    return language if is_sure and language not in ("en", "zxx") else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
