"""Cases made by program from templates: records as JSON, tables and prose, and bare answers."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass

from ragvigil.judges.local.pairs import Question
from training.cases import Case

_NAMES = """Alder Birchwood Calloway Dunmore Everly Fairview Granite Harbor Ivywood Juniper Kingsley
    Lakeside Maple Northgate Orchard Pinecrest Quayside Riverside Summit Thornton Union Vista"""
_KINDS = "hotel cafe clinic studio branch gym hostel store campus centre"
_PEOPLE = "Ana Silva,Tom Becker,Mei Chen,Omar Haddad,Lucy Grant,Raj Patel,Eva Novak,Sam Okoro"


@dataclass(frozen=True)
class Fact:
    key: str
    values: list[str]
    question: str
    wordings: list[str]
    """With {0} for the place and {1} for the value."""


_FACTS = [
    Fact("city", ["Austin", "Leeds", "Lyon", "Porto", "Denver", "Osaka"], "Where is {0}?",
         ["{0} is located in {1}.", "You'll find {0} in {1}.", "{0} is in {1}."]),
    Fact("manager", _PEOPLE.split(","), "Who runs {0}?",
         ["{0} is managed by {1}.", "{1} is in charge of {0}.", "The manager of {0} is {1}."]),
    Fact("rating", ["2.5", "3", "3.5", "4", "4.5", "5"], "How is {0} rated?",
         ["{0} has a rating of {1} stars.", "Customers give {0} {1} stars."]),
    Fact("closing_time", ["4 pm", "5 pm", "6:30 pm", "8 pm", "ten", "nine"], "When does {0} close?",
         ["{0} closes at {1}.", "{0} is open until {1}.", "The doors of {0} shut at {1}."]),
    Fact("rooms", [str(count) for count in range(2, 40)], "How many rooms does {0} have?",
         ["{0} has {1} rooms.", "There are {1} rooms at {0}."]),
    Fact("dayPrice", ["$9", "$15", "$19.99", "$24", "$40", "$120"], "How much is a day at {0}?",
         ["A day at {0} costs {1}.", "{0} charges {1} per day.", "You pay {1} a day at {0}."]),
    Fact("founded", [str(year) for year in range(1985, 2024)], "When was {0} founded?",
         ["{0} was founded in {1}.", "{0} has been around since {1}."]),
    Fact("closed_on", ["Monday", "Tuesday", "Thursday", "Sunday"], "Which day is {0} closed?",
         ["{0} is closed on {1}.", "{0} does not open on {1}."]),
]  # fmt: skip
_AMENITIES = {
    "WheelchairAccess": "wheelchair access",
    "free_wifi": "free WiFi",
    "parking": "parking",
    "OutdoorSeating": "outdoor seating",
    "homeDelivery": "home delivery",
    "reservations": "reservations",
    "air_conditioning": "air conditioning",
    "live_music": "live music",
}
_OFFERED = ["{0} offers {1}.", "{0} has {1}.", "At {0}, {1} is available."]
_LACKING = ["{0} does not offer {1}.", "There is no {1} at {0}.", "{0} doesn't have {1}."]

Record = dict[str, str | bool | None]


def generated_cases(count: int, rng: random.Random) -> Iterator[Case]:
    for index in range(count):
        facts, amenities = rng.sample(_FACTS, 3), rng.sample(list(_AMENITIES), 3)
        kind = rng.choice(_KINDS.split())
        records: list[Record] = [
            {"name": f"{name} {kind}"}
            | {fact.key: rng.choice(fact.values) for fact in facts}
            | {key: rng.choice([True, True, False, False, None]) for key in amenities}
            for name in rng.sample(_NAMES.split(), rng.choice([1, 2, 3]))
        ]
        if rng.random() < 0.6:
            question, answer, wrong = _about_fact(rng.choice(facts), records, rng)
        else:
            question, answer, wrong = _about_amenity(rng.choice(amenities), records[0], rng)
        start = answer.rfind(wrong or "")
        spans = [(start, start + len(wrong))] if wrong else []
        context = _written_out(rng.sample(records, len(records)), facts, rng)
        yield Case("generated", str(index), Question(question), [context], answer, spans)


def _about_fact(fact: Fact, records: list[Record], rng: random.Random) -> tuple[str, str, str]:
    name, right = records[0]["name"], records[0][fact.key]
    others = [str(record[fact.key]) for record in records[1:]] or fact.values
    value = str(right) if rng.random() < 0.5 else rng.choice(others)
    wording = rng.choice(["{1}", "{1}."] if rng.random() < 0.3 else fact.wordings)
    return fact.question.format(name), wording.format(name, value), "" if value == right else value


def _about_amenity(key: str, record: Record, rng: random.Random) -> tuple[str, str, str]:
    says_yes, amenity = rng.random() < 0.5, _AMENITIES[key]
    question = f"Does {record['name']} have {amenity}?"
    if rng.random() < 0.35:
        answer = wrong = "Yes." if says_yes else "No."
    else:
        answer = rng.choice(_OFFERED if says_yes else _LACKING).format(record["name"], amenity)
        wrong = amenity
    return question, answer, "" if record[key] is says_yes else wrong


def _written_out(records: list[Record], facts: list[Fact], rng: random.Random) -> str:
    style = rng.choice(["json", "json", "table", "prose", "prose"])
    if style == "json":
        return json.dumps(records if len(records) > 1 else records[0])
    if style == "table":
        cell = {True: "Yes", False: "No", None: "n/a"}
        rows = [list(records[0]), ["---"] * len(records[0])]
        rows += [[cell.get(value, value) for value in record.values()] for record in records]
        return "\n".join("| " + " | ".join(row) + " |" for row in rows)
    sentences = []
    for record in records:
        name = record["name"]
        sentences += [rng.choice(fact.wordings).format(name, record[fact.key]) for fact in facts]
        for key, amenity in _AMENITIES.items():
            if record.get(key) is not None:
                sentences.append(
                    rng.choice(_OFFERED if record[key] else _LACKING).format(name, amenity)
                )
    return " ".join(sentences)
