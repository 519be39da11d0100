"""A dry run: how a source would be read and scored, and what that would cost."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from ragvigil.judgement import Judgement, Usage
from ragvigil.metrics import Scorer, plan
from ragvigil.pipeline import selection
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.preview import preview
from ragvigil.pipeline.summary import Counts
from ragvigil.settings import Settings
from ragvigil.sources import Description, describe_object
from ragvigil.store.files import SourceObject, storage_errors
from ragvigil.trace import Rejected

_OBJECTS_DESCRIBED = 20


@dataclass(slots=True)
class Inspection:
    objects: int
    formats: list[Description]
    counts: Counts = field(default_factory=Counts)
    """`scored` counts the traces that a run would score."""
    problems: Counter[str] = field(default_factory=Counter)
    first_with_problem: dict[str, Rejected] = field(default_factory=dict)
    planned: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By metric and variant."""
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By metric and reason."""
    judges: dict[str, str] = field(default_factory=dict)
    usage: Usage | None = None
    """None when no LLM would be asked."""
    is_partial: bool = False

    def plan(self) -> list[dict[str, Any]]:
        return [
            {"metric": metric, "variant": variant, "judge": self.judges[metric], "traces": count}
            for (metric, variant), count in sorted(self.planned.items())
        ]

    def to_dict(self) -> dict[str, Any]:
        counts = ("read", "duplicates", "quarantined", "ignored", "sampled_out")
        return {
            "objects": self.objects,
            "is_partial": self.is_partial,
            **{name: getattr(self.counts, name) for name in counts},
            "to_score": self.counts.scored,
            "formats": self.formats,
            "plan": self.plan(),
            "skipped": [
                {"metric": metric, "reason": reason, "traces": count}
                for (metric, reason), count in self.skipped.most_common()
            ],
            "problems": [{"reason": text, "records": n} for text, n in self.problems.most_common()],
            "usage": asdict(self.usage or Usage()),
        }


def inspect_objects(
    objects: list[SourceObject], settings: Settings, limit: int, now: datetime
) -> Inspection:
    with Scorer(settings) as scorer:
        found = Inspection(len(objects), _formats(objects, settings), judges=scorer.judges)
        found.usage = Usage() if scorer.needs_llm else None
        for batch in preview(objects, settings, now):
            if found.counts.read >= limit and batch.counts.read:
                found.is_partial = True
                break
            selection.keep_sampled(batch, settings.sample)
            _add(found, batch, settings)
            if found.usage is not None and batch.traces:
                found.usage += scorer.estimate(batch.traces)
    return found


def _formats(objects: list[SourceObject], settings: Settings) -> list[Description]:
    """The different formats among objects taken evenly from the listing."""
    formats: dict[object, Description] = {}
    for obj in objects[:: len(objects) // _OBJECTS_DESCRIBED + 1]:
        with storage_errors(obj.uri):
            found = describe_object(obj, settings)
        formats.setdefault((found.container, found.dialect), found)
    return list(formats.values())


def _add(found: Inspection, batch: Batch, settings: Settings) -> None:
    batch.counts.scored = len(batch.traces)
    found.counts.add(batch.counts)
    for rejected in batch.rejected:
        found.problems[rejected.reason] += 1
        found.first_with_problem.setdefault(rejected.reason, rejected)
    for trace in batch.traces:
        for planned in plan(trace, settings):
            if isinstance(planned, Judgement):
                found.skipped[planned.metric, planned.reason or ""] += 1
            else:
                found.planned[planned.metric, planned.variant] += 1
