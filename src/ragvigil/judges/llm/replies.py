"""The shapes of a judge's replies, and how to find one in what a model wrote."""

import json
import re
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, StringConstraints, ValidationError

from ragvigil.judges.llm.faults import BadReply

_LANDMARK = re.compile(
    r"""(?P<object>\{\s*")
    | (?P<reasoning><(think|thinking|reasoning)>|\[THINK\])
    | (?P<answer></(think|thinking|reasoning)>|\[/THINK\])""",
    re.VERBOSE,
)
_MOST_BROKEN_OBJECTS = 50
_DECODER = json.JSONDecoder(strict=False)


def _unquoted(value: object) -> object:
    """Ragas's prompts write a verdict now as 1, now as "1"."""
    return int(value) if value in ("0", "1", "2") or isinstance(value, bool) else value


Binary = Annotated[Literal[0, 1], BeforeValidator(_unquoted)]
Rating = Annotated[Literal[0, 1, 2], BeforeValidator(_unquoted)]
# A constraint also makes pydantic refuse text that is not valid Unicode.
Prose = Annotated[str, StringConstraints(strip_whitespace=True)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Statements(BaseModel):
    statements: list[Text]


class StatementVerdict(BaseModel):
    statement: Text
    reason: Prose = ""
    verdict: Binary


class StatementVerdicts(BaseModel):
    statements: list[StatementVerdict]


class Attribution(BaseModel):
    statement: Text
    reason: Prose = ""
    attributed: Binary


class Attributions(BaseModel):
    classifications: list[Attribution]


class FittingQuestion(BaseModel):
    question: Prose
    noncommittal: Binary


class ReasonedVerdict(BaseModel):
    reason: Prose = ""
    verdict: Binary


class Rated(BaseModel):
    rating: Rating


class GoalAndOutcome(BaseModel):
    user_goal: Text
    end_state: Text


class StandaloneQuestion(BaseModel):
    standalone_question: Text


Reply = TypeVar("Reply", bound=BaseModel)


def read_reply(text: str, shape: type[Reply]) -> Reply:
    """The one object of this shape in a reply, past any reasoning, prose or code fence."""
    if not text.strip():
        raise BadReply("was empty")

    replies: list[Reply] = []
    problem = None
    for candidate in _objects(text):
        try:
            replies.append(shape.model_validate(candidate))
        except ValidationError as error:
            problem = problem or _describe(error)
    if not replies:
        raise BadReply(problem or "held no valid JSON object")
    if any(reply != replies[0] for reply in replies):
        raise BadReply("held several answers that differ")
    return replies[0]


def _objects(text: str) -> list[object]:
    """The JSON objects after the reasoning. Some models write only its closing tag."""
    objects: list[object] = []
    position = broken = 0
    is_reasoning = False
    while (landmark := _LANDMARK.search(text, position)) and broken < _MOST_BROKEN_OBJECTS:
        position = landmark.end()
        if landmark["reasoning"] or landmark["answer"]:
            objects, is_reasoning = [], bool(landmark["reasoning"])
        elif not is_reasoning:
            try:
                found, position = _DECODER.raw_decode(text, landmark.start())
                objects.append(found)
            except (ValueError, RecursionError):
                broken += 1
    return objects


def _describe(error: ValidationError) -> str:
    # A location holds only the names of our own fields, so it cannot quote the trace.
    first = error.errors(include_input=False)[0]
    field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "a key")
    if first["type"] == "missing":
        return f'lacked the field "{field}"'
    if first["type"] == "literal_error":
        return f'gave a "{field}" other than {first["ctx"]["expected"]}'
    return f'gave a wrong kind of value for "{field}"'


@cache
def schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    """A JSON schema in the strict subset that servers with structured output all accept."""
    schema = shape.model_json_schema()
    return _strict(schema, schema.get("$defs", {}))


def _strict(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rsplit("/", 1)[-1]]
    strict: dict[str, Any] = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "items" in schema:
        strict["items"] = _strict(schema["items"], definitions)
    if fields := schema.get("properties"):
        strict["properties"] = {name: _strict(field, definitions) for name, field in fields.items()}
        strict |= {"required": list(fields), "additionalProperties": False}
    return strict
