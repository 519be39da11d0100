"""A prompt's reply: its schema, finding it in what a model wrote, and a guess for estimates."""

import json
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from ragvigil.catalogue import Scale
from ragvigil.judges.llm.faults import BadReply
from ragvigil.trace import Trace

_LANDMARK = re.compile(
    r"""(?P<object>\{\s*")
    | (?P<reasoning><(think|thinking|reasoning)>|\[THINK\])
    | (?P<answer></(think|thinking|reasoning)>|\[/THINK\])""",
    re.VERBOSE,
)
_MOST_BROKEN_OBJECTS = 50
_DECODER = json.JSONDecoder(strict=False)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_LIKELY_REASON = "." * 160

Reply = TypeVar("Reply", bound=BaseModel)


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What a metric asks of the judge, about one trace."""

    text: str
    response_model: type[BaseModel]
    shape: type[BaseModel]
    """What the reply is read into first: `response_model`, or a stricter `Shape`."""
    trace: Trace
    samples: int = 1
    scale: Scale = Scale()  # noqa: RUF009

    @cached_property
    def data(self) -> dict[str, Any]:
        """The JSON input that ends each of Ragas's prompts; empty for other prompts."""
        try:
            found = json.JSONDecoder().raw_decode(self.text.rpartition("\ninput: ")[2])[0]
        except (ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) else {}


class Shape(BaseModel):
    def checked(self, prompt: Prompt) -> Self:
        """The reply, put in order if need be. Raises BadReply if it cannot be right."""
        return self

    @classmethod
    def likely(cls, prompt: Prompt) -> dict[str, Any]:
        """Those fields of a likely reply that cannot be guessed from their types."""
        return {}


def read_reply(text: str, shape: type[Reply]) -> Reply:
    """The one object of this shape in a reply, past any reasoning, prose or code fence."""
    if not text.strip():
        raise BadReply("was empty")

    replies: list[Reply] = []
    problem = None
    for candidate in _objects(text):
        try:
            replies.append(shape.model_validate(candidate))
            replies[-1].model_dump_json()
        except ValidationError as error:
            problem = problem or _describe(error, shape)
        except ValueError:
            raise BadReply("held text that is not valid Unicode") from None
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


def _describe(error: ValidationError, shape: type[BaseModel]) -> str:
    # Only a key of the schema is named, since a key that the model made up could quote the trace.
    keys = json.dumps(schema_of(shape))
    first = error.errors(include_input=False)[0]
    field = next((part for part in reversed(first["loc"]) if f'"{part}":' in keys), "a key")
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
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(option, definitions) for option in schema["anyOf"]]
    if "items" in schema:
        strict["items"] = _strict(schema["items"], definitions)
    if fields := schema.get("properties"):
        strict["properties"] = {name: _strict(field, definitions) for name, field in fields.items()}
        strict |= {"required": list(fields), "additionalProperties": False}
    return strict


def likely_reply(prompt: Prompt) -> dict[str, Any]:
    """A reply of likely length, with an item in each list for each claim that is to be judged."""
    data = prompt.data
    texts = next((data[k] for k in ("statements", "answer", "response", "text") if k in data), None)
    if not isinstance(texts, list):
        texts = _SENTENCE_END.split(texts if isinstance(texts, str) else prompt.trace.response)
    known = prompt.shape.likely(prompt) if issubclass(prompt.shape, Shape) else {}
    guessed = _likely(schema_of(prompt.shape), "", [text for text in texts if text] or ["."])
    return (guessed or {}) | known


def _likely(schema: dict[str, Any], key: str, texts: list[str]) -> Any:
    if "enum" in schema:
        return schema["enum"][-1]
    if "properties" in schema:
        return {name: _likely(field, name, texts) for name, field in schema["properties"].items()}
    if "items" in schema:
        return [_likely(schema["items"], key, [text]) for text in texts]
    if schema.get("type") == "string":
        return _LIKELY_REASON if key in ("reason", "feedback") else texts[0]
    return 1 if schema.get("type") in ("integer", "number", "boolean") else None
