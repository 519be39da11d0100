"""Arithmetic that the networks are poor at, done for them and passed on as marks."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from ragvigil.judges.local.words import WORD, is_number, word_terms

_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
_DECIMAL = re.compile(r"\d{1,15}(?:\.\d{1,15})?")
_UNIT_FACTORS = (7, 12, 24, 60, 1000)
_MOST_OPERANDS = 14
_NEAR_RATIO = 3


@dataclass(frozen=True, slots=True)
class Amount:
    value: float
    units: frozenset[str]
    """The other terms of its word, as in "$5" and "5kg", or else those of the next word."""


def amounts_in(text: str) -> list[Amount]:
    return list(amounts_by_word(WORD.findall(text)).values())


def amounts_by_word(words: Sequence[str]) -> dict[int, Amount]:
    """By the index of their word. Dates, times, ranges and versions are not amounts."""
    found = {}
    for index, word in enumerate(words):
        own = word_terms(word.strip())
        numbers = [term for term in own if is_number(term)]
        if len(numbers) == 1 and _DECIMAL.fullmatch(numbers[0]):
            following = word_terms(words[index + 1].strip()) if index + 1 < len(words) else ()
            scale = next((_SCALES[term] for term in own + following[:1] if term in _SCALES), 1)
            units = set(own) - {*numbers, *_SCALES} or set(following)
            found[index] = Amount(float(numbers[0]) * scale, frozenset(units))
    return found


def compare(amount: Amount, figures: Collection[Amount]) -> int:
    """1 if it is above the figure that it most likely bears on, and -1 if below; otherwise 0.

    That is the nearest figure in the same unit, or else the nearest of a like size.
    """

    def ratio(figure: Amount) -> float:
        return max(figure.value, amount.value) / max(min(figure.value, amount.value), 1e-9)

    alike = [each for each in figures if each.units & amount.units]
    near = alike or [each for each in figures if ratio(each) <= _NEAR_RATIO]
    figure = min(near, key=ratio, default=amount)
    return (amount.value > figure.value) - (amount.value < figure.value)


def is_derived(amount: Amount, operands: Sequence[Amount]) -> bool:
    """Whether one step of arithmetic on the operands gives the amount."""
    others = [each for each in dict.fromkeys(operands) if each.value != amount.value]
    results = _results(others[:_MOST_OPERANDS], amount.units)
    return any(math.isclose(result, amount.value, abs_tol=0.005) for result in results)


def _results(operands: Sequence[Amount], units: frozenset[str]) -> Iterator[float]:
    """When some operands are in the result's units, it must come from one of those."""
    known = units & {unit for each in operands for unit in each.units}
    for each in operands:
        for factor in _UNIT_FACTORS:
            yield from (each.value * factor, each.value / factor)
    for first, second in permutations(operands, 2):
        if known and known.isdisjoint(first.units | second.units):
            continue
        a, b = first.value, second.value
        yield from (a + b, a - b, a * b, a / (b or 1))
        if "percent" in second.units:
            yield from (a * b / 100, a * (1 + b / 100), a * (1 - b / 100))
