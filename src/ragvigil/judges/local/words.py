"""Words as the judge compares them: lower-case stems, with one spelling for each number."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

_WORD = re.compile(r"\d+(?:[.,:]\d+)*(?:(?:st|nd|rd|th)\b)?|[^\W\d_]+(?:'[a-z]+)?")
_DEGREES = re.compile(r"\u00b0|(?<=\d)o(?=[cf]?\b)")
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


def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one; making one is cheap.
    stem: str = Stemmer.Stemmer("english", 0).stemWord(word)
    return stem


FUNCTION_TERMS = frozenset(_FUNCTION_WORDS.split())


def terms(text: str) -> list[str]:
    """Every word of the text, in order, in its comparable form."""
    return [term for word in text.split() for term in word_terms(word)]


def content_terms(text: str) -> list[str]:
    return [term for term in terms(text) if term not in FUNCTION_TERMS]


def word_terms(word: str) -> tuple[str, ...]:
    """The terms of one run of characters between spaces: "don't" has two, and "--" none."""
    return _cached_terms(word) if len(word) <= _LONGEST_CACHED else _find_terms(word)


def is_number(term: str) -> bool:
    return term[0].isdigit()


def _find_terms(word: str) -> tuple[str, ...]:
    word = unicodedata.normalize("NFKD", word.lower().replace("\u2019", "'"))
    word = "".join(letter for letter in word if not unicodedata.combining(letter))
    word = re.sub(r"\bcan(?:'t|not)\b", "can not", word).replace("won't", "will not")
    word = word.replace("n't", " not").replace("%", " percent")
    word = _DEGREES.sub(" degrees ", word)
    return tuple(_comparable(found.partition("'")[0]) for found in _WORD.findall(word))


_cached_terms = lru_cache(maxsize=200_000)(_find_terms)


def _comparable(word: str) -> str:
    if is_number(word):
        digits = re.sub(r",(?=\d{3}\b)|[a-z]", "", word)
        return re.sub(r"^0(?=\d)|[.:]0{1,2}$|(?<=\.[1-9])0$", "", digits)
    if word in FUNCTION_TERMS:
        return word
    return NUMBER_WORDS.get(word) or _stem(_IN_FULL.get(word, word))
