"""Finding e-mail addresses, phone, card and account numbers, and secrets.

Patterns find candidates, and libphonenumber or python-stdnum checks them. Every repetition is
bounded or starts only at a word's edge, so time is linear in a text's length.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import phonenumbers
from stdnum import iban, luhn


class Occurrence(NamedTuple):
    start: int
    end: int
    kind: str
    value: str
    """Equal for two spellings of one value."""


# In a quarantined line of JSON, a value may follow the two characters of an escape such as \n.
_EDGE = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))"
_SECRET_NAME = r"pass(?:word|wd|phrase|code)|pwd|secret|token|(?:api|access|private)[ _-]?key"

_EMAIL = re.compile(
    r"(?<!\\)[\w.%+'-]{0,63}[\w+-](?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,24}"
)
_IBAN = re.compile(
    rf"{_EDGE}[A-Za-z]{{2}}\d\d(?: ?[A-Za-z0-9]{{4}}){{2,7}}(?: ?[A-Za-z0-9]{{1,3}})?"
)
_OPENING = r"(?:\((?=\+?\d{1,5}\)))?\+?"
_DIGITS = re.compile(rf"{_EDGE}{_OPENING}\d(?:[ \xa0\u202f().\u2010-\u2013/-]{{0,2}}\d){{5,}}+")
_GROUP = re.compile(rf"{_OPENING}\d+")
_SECRETS = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,30}-----|\Z)"
    rf"|{_EDGE}(?<!-)(?:"
    r"[sr]k[-_](?=[\w-]{0,200}[\dA-Z])[\w-]{16,}"  # OpenAI, Anthropic, Stripe
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[abeprs]-|whsec_|AIza|SG\.)[\w.-]{19,}\w"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # A JSON web token
    r")"
)
_NAMED_SECRETS = [
    # A bare word after the name is prose, as in "the password is required".
    re.compile(
        rf"""(?:{_SECRET_NAME})(?:\\?["'])?(?: ?[:=] ?| is:? )(?:\\?["'])?"""
        r"""(?=[^\s"'\\]{0,200}?(?:[\d_!#$%@+]\S|\S\d))([^\s"'\\&,;]{5,}[^\s"'\\&,;.)])""",
        re.IGNORECASE,
    ),
    re.compile(
        rf"""(?:{_SECRET_NAME})(?:=|\\?["']: ?\\?["'])([^\s"'\\&,;]{{4,}})""", re.IGNORECASE
    ),
    re.compile(r"\b(?:Bearer|Basic) (?=[\w+/=.~-]{0,200}[\d=])([\w+/=.~-]{11,}[\w=])"),
    re.compile(r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@"),
]
_SECRET_HINTS = ("pass", "pwd", "secret", "token", "key", "bearer", "basic", "://")
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|authorization|cookie)$", re.IGNORECASE)

_CUE_REACH = 32
_ACCOUNT_CUE = re.compile(
    r"\b(?:account|acct|a/c|routing|sort code|ssn|card|konto|compte|cuenta)"
    r"(?:[\W_]{0,3}(?:number|nummer|num|no|nr|id|is)){0,2}[\W_]{0,5}$",
    re.IGNORECASE,
)
_PHONE_CUE = re.compile(
    r"(?:phone|\btel|mobile|\bcell|\bfax|\bcall|\bdial|whatsapp|telefon|teléfono)"
    r"(?:[\W_]{0,3}(?:number|nummer|no|is|me|us|on|at)){0,3}[\W_]{0,5}$",
    re.IGNORECASE,
)
_SSN = re.compile(r"\d{3}-\d\d-\d{4}")
_AMERICAN = re.compile(r"(?:1\W)?(?:\(\d{3}\)\W?\d{3}\W|\d{3}([^\w ])\d{3}\1)\d{4}")
_DATE = re.compile(r"(?:19|20)\d\d([./-])\d\d?\1\d\d?\b|\d\d?([./-])\d\d?\2(?:19|20)\d\d\b")
_CARD_GROUPS = re.compile(r"[2-6]\d{3}(?:\d{9,15}|(?:\W{1,2}\d{3,6}){2,4})")
_MOST_DIGITS = 19
_SIGNIFICANT = 9
"""The last digits of a phone number, which stay the same with or without its country's prefix."""


def find(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> list[Occurrence]:
    """In order. Values that overlap are merged into the first."""
    found: list[Occurrence] = []
    for each in sorted(_candidates(text, patterns), key=lambda each: (each.start, -each.end)):
        if not found or each.start >= found[-1].end:
            found.append(each)
        elif each.end > found[-1].end:
            found[-1] = found[-1]._replace(end=each.end, value=found[-1].value + each.value)
    return found


def names_a_secret(key: str) -> bool:
    return bool(_SECRET_KEY.search(key))


def _candidates(text: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[Occurrence]:
    for pattern in patterns:
        yield from (Occurrence(*m.span(), "REDACTED", m[0]) for m in pattern.finditer(text) if m[0])
    yield from _emails(text)
    yield from (Occurrence(*match.span(), "SECRET", match[0]) for match in _SECRETS.finditer(text))
    lowered = text.lower()
    for pattern in _NAMED_SECRETS if any(hint in lowered for hint in _SECRET_HINTS) else ():
        yield from (
            Occurrence(*match.span(1), "SECRET", match[1]) for match in pattern.finditer(text)
        )
    for match in _IBAN.finditer(text):
        yield from _iban_at(match)
    for match in _DIGITS.finditer(text):
        yield from _numbers_in(text, *match.span())


def _emails(text: str) -> Iterator[Occurrence]:
    """Only the text round each @ is searched."""
    end = 0
    for at in re.finditer(r"(?<=[\w+-])(?:@|%40)(?=[\w-]{1,63}\.)", text):
        if at.start() >= end and (
            m := _EMAIL.search(text, max(end, at.start() - 64), at.end() + 254)
        ):
            address = m[0].lstrip("'.")
            end = m.end()
            yield Occurrence(
                end - len(address), end, "EMAIL", address.casefold().replace("%40", "@")
            )


def _iban_at(match: re.Match[str]) -> Iterator[Occurrence]:
    """The pattern may have run on into the next words."""
    number = match[0]
    while len(number) >= 15:
        # One with wrong check digits, as a model may invent, is known by its capitals and groups.
        is_shaped = re.fullmatch(r"[A-Z]{2}\d\d [A-Z\d]{4}( \d{4}){2,}( \d{1,3})?", number)
        if is_shaped or iban.is_valid(number, check_country=False):
            yield Occurrence(
                match.start(), match.start() + len(number), "ACCOUNT", iban.compact(number)
            )
            return
        number = number.rpartition(" ")[0]


def _numbers_in(text: str, start: int, end: int) -> Iterator[Occurrence]:
    """A run of digits may hold several numbers, as a card's and its expiry date."""
    groups = [group.span() for group in _GROUP.finditer(text, start, end)]
    taken = start
    for index, (first, _) in enumerate(groups):
        if first < taken:
            continue
        if date := _DATE.match(text, first):
            taken = date.end()
            continue
        before = text[max(first - _CUE_REACH, 0) : first]
        for _, last in reversed(groups[index : index + 7]):
            is_whole = (first, last) == (start, end)
            if number := _number(text[first:last], before, is_whole):
                yield Occurrence(first, last, *number)
                taken = last
                break


def _number(written: str, before: str, is_whole: bool) -> tuple[str, str] | None:
    """Its kind and value. Part of a longer run of digits needs better evidence."""
    digits = "".join(filter(str.isdecimal, written))
    if not 6 <= len(digits) <= _MOST_DIGITS or re.search(r"\d[.,]$", before):
        return None
    if len(digits) >= 13 and _CARD_GROUPS.fullmatch(written):
        is_shaped = is_whole and re.fullmatch(r"\d{4}([ -])\d{4}\1\d{4}\1\d{4}", written)
        if is_shaped or luhn.is_valid(digits):
            return "CARD", digits
    if _SSN.fullmatch(written) or _ACCOUNT_CUE.search(before):
        return "ACCOUNT", digits
    if 7 <= len(digits) <= 15 and _is_phone(written, digits, before, is_whole):
        return "PHONE", digits[-_SIGNIFICANT:]
    return None


def _is_phone(written: str, digits: str, before: str, is_whole: bool) -> bool:
    if re.fullmatch(r"\+?\d+\.\d+", written):
        return False
    if "+" in written:
        return phonenumbers.is_possible_number_string(written, "ZZ")
    if _AMERICAN.fullmatch(written) or _PHONE_CUE.search(before):
        return True
    if digits.startswith("00"):
        return is_whole and phonenumbers.is_possible_number_string(f"+{digits[2:]}", "ZZ")
    if digits.startswith("0"):  # The trunk prefix of most countries.
        return 9 <= len(digits) <= 12 and not re.match(r"0\W", written)
    is_grouped = re.fullmatch(r"\d{3} ?\d{3}[ -]?\d{4}", written)
    return bool(is_whole and is_grouped) and phonenumbers.is_valid_number(
        phonenumbers.parse(digits, "US")
    )
