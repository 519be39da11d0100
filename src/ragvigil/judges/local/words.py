"""Words as the judge compares them: lower-case stems, with one spelling for each amount."""

import html
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import Stemmer

_UNSPACED = r"\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff0f\uff1a-\uff1f"
"""Chinese and Japanese put no spaces between words, so each character counts as one."""
WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]{{1,200}}")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_TERM = re.compile(
    r"\d+(?:[.,:]\d+)*(?:(?:st|nd|rd|th)\b)?|(?:[^\W\d_]|[\u0900-\u0963])+(?:'[a-z]+\b)?"
)
_DEGREES = re.compile(r"\u00b0|(?<=\d)o(?=[cf]?\b)")
_SCALE_SUFFIX = re.compile(r"(?<=\d)(?:k|M|bn|B)\b")
_SCALES = {"k": " thousand", "M": " million", "bn": " billion", "B": " billion"}
_SIGNS = str.maketrans(
    {"%": " percent ", "$": " dollar ", "\u20ac": " euro ", "\u00a3": " pound ", "\u2019": "'"}
)
_STEMMER_OF_SCRIPT = {"CYRILLIC": "russian", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_ENTITY = re.compile(r"&#?\w{1,32};")
_LONGEST_CACHED = 40

_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_TENS = "thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: str(value) for value, word in enumerate(_SMALL_NUMBERS.split())} | {
    word: str(10 * tens) for tens, word in enumerate(_TENS.split(), start=3)
}

_SHORT_FORMS = """
    f/fahrenheit c/celsius min/minute mins/minute hr/hour hrs/hour sec/second secs/second yr/year
    yrs/year lb/pound lbs/pound oz/ounce tsp/teaspoon tbsp/tablespoon g/gram kg/kilogram ft/feet
    km/kilometer cm/centimeter mg/milligram ml/milliliter metre/meter metres/meter jan/january
    feb/february apr/april aug/august sep/september sept/september oct/october nov/november
    dec/december mon/monday tue/tuesday thu/thursday fri/friday
"""
_IN_FULL = dict(pair.split("/") for pair in _SHORT_FORMS.split())

_FUNCTION_WORDS = """
    a about additionally also although am an and another any are as at be because been being both
    but by can could did do does doing during each either etc finally for from furthermore had has
    have having he hence her here hers herself him himself his how however i if in include included
    includes including indeed instead into is it its itself just lastly like may me meanwhile might
    moreover much my of on onto or other our ours overall own please s shall she should simply so
    some such than that the their theirs them themselves then there therefore these they this those
    though through thus to too upon us very via was we well were what when where whereas whether
    which while who whom whose why will with would you your yours yourself
"""


FUNCTION_TERMS = frozenset(_FUNCTION_WORDS.split())


def unescaped(text: str) -> str:
    """Only entities that end in a semicolon, or the "&reg" of a URL's "&region=" would be one."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def word_count(text: str) -> int:
    """Five Chinese or Japanese characters say about as much as three English words."""
    return len(WORD.findall(text)) - 2 * len(_UNSPACED_CHARACTER.findall(text)) // 5


def last_words(text: str, count: int) -> str:
    text = text[-30 * count :]
    starts = [word.start() for word in WORD.finditer(text)]
    kept = count * len(starts) // max(word_count(text), 1)
    return text[starts[-kept] :] if 0 < kept < len(starts) else text


def terms(text: str) -> list[str]:
    """Every word of the text, in order, in its comparable form."""
    return [term for word in WORD.findall(text) for term in word_terms(word)]


def content_terms(text: str) -> list[str]:
    return [term for term in terms(text) if term not in FUNCTION_TERMS]


def word_terms(word: str) -> tuple[str, ...]:
    """The terms of one run of characters between spaces: "don't" has two, and "--" none."""
    return _cached_terms(word) if len(word) <= _LONGEST_CACHED else _find_terms(word)


def is_number(term: str) -> bool:
    return term[0].isdigit()


def _find_terms(word: str) -> tuple[str, ...]:
    word = _SCALE_SUFFIX.sub(lambda suffix: _SCALES[suffix[0]], word)
    word = unicodedata.normalize("NFKD", word.translate(_SIGNS).lower())
    word = "".join(letter for letter in word if not unicodedata.combining(letter))
    word = re.sub(r"\bcan(?:'t|not)\b", "can not", word).replace("won't", "will not")
    word = re.sub(r"\b(?:[cdjlmns]|qu)'(?=\w\w)", "", word.replace("n't", " not"))
    found = _TERM.findall(_DEGREES.sub(" degrees ", word))
    return tuple(term for each in found for term in _comparable(each.partition("'")[0]))


_cached_terms = lru_cache(maxsize=200_000)(_find_terms)


def _comparable(word: str) -> Iterator[str]:
    if is_number(word):
        yield from _amount(word)
    elif word in FUNCTION_TERMS:
        yield word
    else:
        yield NUMBER_WORDS.get(word) or _stem(_IN_FULL.get(word, word))


def _amount(number: str) -> list[str]:
    """3,500,000 and 3.500.000 both become the terms of "3.5 million"."""
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), re.sub("[a-z]", "", number))
    if re.fullmatch(r"[1-9]\d{0,2}(?:[.,]\d{3})+(?:[.,]\d\d?)?", digits):
        digits = re.sub(r"[.,](?=\d{3})", "", digits)
    digits = re.sub(r"^0(?=\d)|[.:]0{1,2}$|(?<=\.[1-9])0$", "", digits.replace(",", "."))
    if re.fullmatch(r"[1-9]\d{1,8}000", digits):
        power = (len(digits) - 1) // 3
        scaled = Decimal(digits).scaleb(-3 * power).normalize()
        return [f"{scaled:f}", ("thousand", "million", "billion")[power - 1]]
    return [digits]


def _stem(word: str) -> str:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    # A stemmer holds state, so threads cannot share one; making one is cheap.
    stem: str = Stemmer.Stemmer(_STEMMER_OF_SCRIPT.get(script, "english"), 0).stemWord(word)
    return stem or word
