"""How an object would be read, for `ragvigil inspect`."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice, pairwise

from ragvigil.settings.sources import FieldSettings, SourceSettings
from ragvigil.sources.containers.code_pages import CodePage
from ragvigil.sources.containers.streams import Broken
from ragvigil.sources.dialects import otlp
from ragvigil.sources.envelopes import records_in
from ragvigil.sources.layout import Layout, Shapes
from ragvigil.sources.limits import BadContent
from ragvigil.sources.objects import container_in, open_object, read_object
from ragvigil.sources.paths import Record
from ragvigil.sources.proposal import fields_seen, proposed_contexts, proposed_mapping
from ragvigil.store.files import SourceObject
from ragvigil.trace import Trace

_RECORDS_LOOKED_AT = 20
_CHARACTERS_SHOWN = 200
_CONTEXTS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The beginnings of a trace's texts."""

    question: str
    answer: str
    contexts: list[str] | None
    context_count: int
    reference: str | None

    @classmethod
    def of(cls, trace: Trace) -> "Excerpt":
        cut, contexts = slice(_CHARACTERS_SHOWN), trace.retrieved_contexts
        return cls(
            trace.user_input[cut],
            trace.response[cut],
            contexts and [text[cut] for text in contexts[:_CONTEXTS_SHOWN]],
            len(contexts or ()),
            trace.reference and trace.reference[cut],
        )


@dataclass(slots=True)
class Description:
    container: str = "unknown"
    """Such as `JSON, gzip`."""
    dialect: str = "unknown"
    """`flat`, or the name of a tracing tool."""
    mapping: dict[str, str] = field(default_factory=dict)
    """For each field of a trace, where it comes from."""
    fields: list[str] = field(default_factory=list)
    """The paths seen in the first records."""
    proposal: dict[str, str] = field(default_factory=dict)
    """Settings of `[fields]` that would read the records, or their contexts, if not read now."""
    first_trace: Excerpt | None = None
    """As `proposal` reads it, or else as the `[fields]` that are set do."""


def describe_object(obj: SourceObject, settings: SourceSettings) -> Description:
    description = Description()
    shapes = Shapes(settings.fields)
    flat: list[Record] = []
    seen: dict[str, None] = {}
    # Bad content is reported when the object is read, so it is ignored here.
    with (
        suppress(BadContent),
        open_object(obj) as stream,
        container_in(stream, obj.uri, CodePage(settings.fields.encoding)) as opened,
    ):
        description.container = opened.format
        for _, record in islice(records_in(opened.entries, shapes), _RECORDS_LOOKED_AT):
            if isinstance(record, Broken):
                continue
            shape = shapes.format_of(record) if isinstance(record, dict) else otlp
            if not isinstance(shape, Layout):
                description.dialect, description.mapping = shape.NAME, dict(shape.READS)
                break
            seen |= dict.fromkeys(fields_seen(record))
            if shape.finds_content(record):
                others = {name: path for name, (path, _) in shape.other_values(record).items()}
                description.dialect = "flat"
                description.mapping |= shape.sources | others
            flat.append(record)
    description.fields = list(seen)
    if flat:
        _add_first_trace(description, obj, settings, flat)
    return description


def _add_first_trace(
    description: Description, obj: SourceObject, settings: SourceSettings, records: list[Record]
) -> None:
    first = _first_trace(obj, settings)
    if first is None:
        proposal = _commonest(map(proposed_mapping, records))
    elif "retrieved_contexts" in description.mapping:
        proposal = {}
    else:
        proposal = _for_contexts(records, description.mapping)
    fields = settings.fields.model_copy(update=proposal)
    if proposal and (mapped := _first_trace(obj, settings.model_copy(update={"fields": fields}))):
        description.proposal, description.first_trace = proposal, mapped
    elif settings.fields != FieldSettings():
        description.first_trace = first


def _commonest(proposals: Iterable[dict[str, str]]) -> dict[str, str]:
    counts = Counter(tuple(proposal.items()) for proposal in proposals)
    # Prefer the fullest proposal: a refusal does not show which field has the contexts.
    return dict(max(counts, key=lambda pairs: (len(pairs), counts[pairs])))


def _for_contexts(records: list[Record], mapping: dict[str, str]) -> dict[str, str]:
    """Propose a `contexts_field` for records whose question and answer are already found."""
    question, answer = (mapping.get(field, "") for field in ("user_input", "response"))
    is_continued = (
        row.get(question) in (before.get(question), None) and row.get(answer, "") is None
        for before, row in pairwise(records)
    )
    if any(is_continued):
        return {}  # The table has a row for each passage, and a mapping would read only the first.
    return _commonest(proposed_contexts(record, question, answer) for record in records)


def _first_trace(obj: SourceObject, settings: SourceSettings) -> Excerpt | None:
    """The first that has contexts, if any has."""
    with closing(read_object(obj, settings, now=datetime.now(UTC))) as items:
        traces = [
            item
            for item in islice(items, _RECORDS_LOOKED_AT)
            if isinstance(item, Trace) and item.user_input.strip() and item.response.strip()
        ]
    return Excerpt.of(min(traces, key=lambda t: not t.retrieved_contexts)) if traces else None
