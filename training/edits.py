"""Errors put into true sentences by program, and rewordings that keep them true."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from ragvigil.judges.local.sentences import Offsets
from ragvigil.judges.local.words import FUNCTION_TERMS, NUMBER_WORDS


def _both_ways(pairs: str) -> dict[str, str]:
    listed = [pair.replace("_", " ").split("/") for pair in pairs.split()]
    return {b: a for a, b in listed} | dict(listed)


_OPPOSITES = _both_ways("""
    increase/decrease increases/decreases increased/decreased increasing/decreasing higher/lower
    high/low highest/lowest more/less most/least before/after above/below larger/smaller
    large/small largest/smallest longer/shorter long/short first/last early/late earlier/later
    hot/cold warm/cool always/never often/rarely usually/seldom with/without inside/outside
    north/south east/west left/right top/bottom open/close opened/closed opens/closes start/stop
    starts/ends began/ended add/remove added/removed enable/disable allow/forbid allowed/banned
    won/lost win/lose rose/fell buy/sell bought/sold maximum/minimum best/worst better/worse
    positive/negative good/bad safe/dangerous legal/illegal common/rare easy/difficult fast/slow
    faster/slower quickly/slowly strong/weak male/female men/women father/mother son/daughter
    husband/wife public/private required/optional include/exclude includes/excludes
    accepted/rejected supported/opposed older/younger thick/thin wet/dry cheap/expensive
    possible/impossible same/different all/none internal/external reduce/raise reduces/raises
    prevent/cause prevents/causes success/failure minutes/hours days/weeks months/years
    million/billion daily/monthly miles/meters pounds/ounces morning/evening summer/winter
    teaspoon/cup inches/feet upper/lower major/minor few/many
""")
_SYNONYMS = _both_ways("""
    big/large buy/purchase bought/purchased begin/start began/started help/assist show/display
    need/require needs/requires use/utilize get/obtain make/create made/created choose/select
    said/stated about/approximately usually/typically often/frequently many/numerous
    also/in_addition main/primary important/significant quickly/rapidly enough/sufficient
    reduce/lower ensure/make_sure before/prior_to because/since however/but provide/offer
    provides/offers allow/let change/modify small/little people/individuals doctor/physician
    house/home children/kids job/position died/passed_away founded/established received/got
    additional/extra entire/whole almost/nearly remove/take_out keep/retain cost/price area/region
    method/technique type/kind located/situated film/movie company/firm per/for_each
    is_called/is_known_as known_as/referred_to_as
""")
_SPELLED = {digits: word for word, digits in NUMBER_WORDS.items() if word != "one"}
_SERIES = [
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "January February March April June July August September October November December",
    "two three four five six seven eight nine ten twelve twenty",
    "second third fourth fifth sixth",
    "red blue green yellow black white brown",
]

_NUMBER = re.compile(r"(?<![\w.,/])\d+(?:[.,]\d+)*(?![\d/]|st|nd|rd|th)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,}){0,2}\b")
_NOUN = re.compile(
    r"(?:(?<=\bthe )|(?<=\byour )|(?<=\bof ))[a-z]{4,}(?=[,.]| (?:and|to|in|is|of) )"
)
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|can|will|should|must|would|could)\b(?! not|n't|'t)")
_NEGATION = re.compile(r"(?<=\w) not\b(?! only)|(?<=[sed])n't\b| never\b")
_TAIL = re.compile(
    r",? (?:which|and|because|while|after|such as|including|to help|in order to) .{12,70}$"
)
_WORD = re.compile(r"\b[A-Za-z]+\b")

Edited = tuple[str, list[Offsets]]


@dataclass(frozen=True)
class Material:
    """A true sentence, and the text that edits may borrow from."""

    sentence: str
    evidence: str
    context: str
    unrelated: str
    rng: random.Random

    def grounded(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        return [found for found in pattern.finditer(self.sentence) if found[0] in self.evidence]

    def borrow(self, pattern: re.Pattern[str]) -> str | None:
        """Mostly from close by, so that a word's novelty alone gives nothing away."""
        for text, chance in ((self.evidence, 0.7), (self.context, 0.6), (self.unrelated, 1)):
            others = [each for each in pattern.findall(text) if not _overlaps(each, self.sentence)]
            if others and self.rng.random() < chance:
                return self.rng.choice(others)
        return None

    def put(self, places: list[re.Match[str]], write: Callable[[str], str | None]) -> Edited | None:
        if not places:
            return None
        place = self.rng.choice(places)
        new = write(place[0])
        if new is None or new == place[0]:
            return None
        text = self.sentence[: place.start()] + new + self.sentence[place.end() :]
        return text, [(place.start() - (not new), place.start() + max(len(new), 2))]


def _overlaps(phrase: str, sentence: str) -> bool:
    return any(word in sentence or word.lower() in FUNCTION_TERMS for word in phrase.split())


def wrong_number(material: Material) -> Edited | None:
    def other(number: str) -> str:
        borrowed = material.borrow(_NUMBER)
        if borrowed and abs(len(borrowed) - len(number)) < 2 and material.rng.random() < 0.6:
            return borrowed
        place = material.rng.choice([i for i, each in enumerate(number) if each.isdigit()][-3:])
        return number[:place] + material.rng.choice("123456789") + number[place + 1 :]

    return material.put(material.grounded(_NUMBER), other)


def wrong_name(material: Material) -> Edited | None:
    return material.put(material.grounded(_NAME), lambda _: material.borrow(_NAME))


def wrong_noun(material: Material) -> Edited | None:
    return material.put(material.grounded(_NOUN), lambda _: material.borrow(_NOUN))


def wrong_in_series(material: Material) -> Edited | None:
    series = {word: words.split() for words in _SERIES for word in words.split()}
    places = [found for found in material.grounded(_WORD) if found[0] in series]
    return material.put(places, lambda word: material.rng.choice(series[word]))


def opposite(material: Material) -> Edited | None:
    places = [found for found in material.grounded(_WORD) if found[0] in _OPPOSITES]
    return material.put(places, _OPPOSITES.get)


def negated(material: Material) -> Edited | None:
    if negations := list(_NEGATION.finditer(material.sentence)):
        return material.put(negations, lambda _: "")
    places = list(_AUXILIARY.finditer(material.sentence))[:1]
    return material.put(places, lambda verb: f"{verb} not".replace("can not", "cannot"))


def swapped_roles(material: Material) -> Edited | None:
    found = material.grounded(material.rng.choice([_NAME, _NUMBER]))
    if len(found) < 2:
        return None
    a, b = sorted(material.rng.sample(found, 2), key=lambda match: match.start())
    text = material.sentence
    between = text[a.end() : b.start()]
    is_list = len(between.split()) < 2 or re.search(r"(?:,|\band|\bor) (?:the )?$", between)
    if a[0] == b[0] or is_list:
        return None
    swapped = text[: a.start()] + b[0] + between + a[0] + text[b.end() :]
    return swapped, [(a.start(), a.start() + len(b[0])), (b.end() - len(a[0]), b.end())]


def added_clause(material: Material) -> Edited | None:
    tails = [tail for part in material.unrelated.split(". ") for tail in _TAIL.findall(part)]
    if not tails:
        return None
    stem = material.sentence.rstrip(".")
    text = stem + material.rng.choice(tails).rstrip(".") + "."
    return text, [(len(stem) + 1, len(text))]


ERRORS = {
    wrong_number: 5,
    wrong_name: 4,
    swapped_roles: 8,
    wrong_in_series: 4,
    opposite: 2,
    negated: 1,
    wrong_noun: 1,
    added_clause: 0.3,
}
"""Each with its weight: those that seldom apply are tried more often."""


def with_error(material: Material) -> Edited | None:
    for edit in material.rng.choices(list(ERRORS), list(ERRORS.values()), k=12):
        if edited := edit(material):
            return edited
    return None


def reworded(sentence: str, rng: random.Random) -> str:
    """The sentence, or a part of it that it implies, in slightly other words."""
    sentence = re.sub(r" \([^)]*\)", "", sentence)
    if rng.random() < 0.5:
        sentence = re.sub(
            r"(?<=.{35}), (?:which|and|but|while|including|with|\w+ing) .*", ".", sentence
        )
    if fronted := re.fullmatch(r"((?:In|On|At|After|During|For) [^,]{3,30}), (\w)(.*)\.", sentence):
        phrase, initial, rest = fronted.groups()
        moved = f" {phrase[0].lower()}{phrase[1:]}" if rng.random() < 0.6 else ""
        sentence = f"{initial.upper()}{rest}{moved}."

    def maybe(table: dict[str, str]) -> Callable[[re.Match[str]], str]:
        return lambda word: table.get(word[0], word[0]) if rng.random() < 0.6 else word[0]

    sentence = _WORD.sub(maybe(_SYNONYMS), sentence)
    return re.sub(r"(?<= )\d+(?= [a-z])", maybe(_SPELLED), sentence)
