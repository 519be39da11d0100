"""A dry run: how a source would be read and scored, and what that would cost."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from ragvigil.judgement import Usage
from ragvigil.metrics import Scorer
from ragvigil.metrics.isolation import Died
from ragvigil.pipeline.batch import Batch, Counts, PlannedBatch
from ragvigil.pipeline.extraction import read_all
from ragvigil.pipeline.isolation import has_unfinished_run
from ragvigil.pipeline.listing import Listing
from ragvigil.pipeline.notes import MissingFields, name_of
from ragvigil.pipeline.selection import Planner, keep_valid
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from ragvigil.settings.places import output_of
from ragvigil.sources import Description, describe_object
from ragvigil.store.files import SourceObject, storage_errors
from ragvigil.trace import Rejected

_OBJECTS_DESCRIBED = 20
_MOST_NAMED = 20
# Telling a text's language costs many times as much as reading it.
_TRACES_CHECKED_FOR_SKIPS = 500


@dataclass(slots=True)
class Inspection:
    listing: Listing
    formats: list[Description]
    counts: Counts = field(default_factory=Counts)
    """`scored` counts the traces that a run would score."""
    problems: Counter[str] = field(default_factory=Counter)
    first_with_problem: dict[str, Rejected] = field(default_factory=dict)
    planned: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By metric and variant."""
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By metric and reason."""
    judge_skips: dict[str, list[str]] = field(default_factory=dict)
    """By reason, the traces that the judge would skip, among the first `checked_for_skips`."""
    checked_for_skips: int = 0
    notes: list[str] = field(default_factory=list)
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
            "objects": len(self.listing.objects),
            "is_partial": self.is_partial,
            **{name: getattr(self.counts, name) for name in counts},
            "to_score": self.counts.scored,
            "formats": self.formats,
            "plan": self.plan(),
            "skipped": [
                {"metric": metric, "reason": reason, "traces": count}
                for (metric, reason), count in self.skipped.most_common()
            ],
            "skipped_by_judge": [
                {"reason": reason, "traces": len(names), "first": names[:_MOST_NAMED]}
                for reason, names in self.judge_skips.items()
            ],
            "checked_for_skips": self.checked_for_skips,
            "passed_over": [
                {"reason": why, "files": len(names), "first": names[:_MOST_NAMED]}
                for why, names in self.listing.passed_over.items()
            ],
            "notes": self.notes,
            "problems": [{"reason": text, "records": n} for text, n in self.problems.most_common()],
            "usage": asdict(self.usage or Usage()),
        }


def valid_traces(objects: list[SourceObject], settings: Settings) -> Iterator[Batch]:
    """Each valid trace once, with its golden reference."""
    planner = Planner(settings)
    with _workers(settings) as workers:
        for batch in read_all(objects, settings, workers=workers):
            yield planner.select(keep_valid(batch, settings, quick=True))


def inspect_source(listing: Listing, settings: Settings, limit: int) -> Inspection:
    objects, planner, missing = listing.objects, Planner(settings), MissingFields()
    with _workers(settings) as workers:
        scorer = workers.scorer
        found = Inspection(listing, _formats(objects, settings, workers), judges=scorer.judges)
        found.usage = Usage() if scorer.needs_llm else None
        for batch in read_all(objects, settings, workers=workers):
            if found.counts.read >= limit and batch.counts.read:
                found.is_partial = True
                break
            planned = planner.plan(keep_valid(batch, settings, quick=True))
            _add(found, planned)
            _add_judge_skips(found, planned, scorer)
            missing = missing.after(planned.batch.traces)
            if found.usage is not None:
                found.usage += scorer.estimate(planned.plans)
    found.notes = [*filter(None, [listing.note()]), *missing.notes(settings.segments)]
    return found


def _workers(settings: Settings) -> Workers:
    """Use a child process after a killed run, since the same input would kill a dry run too."""
    return Workers(settings, isolated=has_unfinished_run(output_of(settings)))


def _formats(
    objects: list[SourceObject], settings: Settings, workers: Workers
) -> list[Description]:
    """The different formats among objects taken evenly from the listing."""
    formats: dict[object, Description] = {}
    for obj in objects[:: len(objects) // _OBJECTS_DESCRIBED + 1]:
        # An object that is fatal, denied or gone is dealt with when it is read.
        with suppress(Died):
            if found := workers.call(partial(_describe, obj, settings)):
                key = found.container, found.dialect, *found.proposal.values()
                formats.setdefault(key, found)
    return list(formats.values())


def _describe(obj: SourceObject, settings: Settings) -> Description | None:
    with storage_errors(obj.uri), suppress(PermissionError, FileNotFoundError):
        return describe_object(obj, settings)
    return None


def _add_judge_skips(found: Inspection, planned: PlannedBatch, scorer: Scorer) -> None:
    plans = planned.plans[: _TRACES_CHECKED_FOR_SKIPS - found.checked_for_skips]
    found.checked_for_skips += len(plans)
    for plan, reason in zip(plans, scorer.foreseen_skips(plans), strict=True):
        if reason:
            found.judge_skips.setdefault(reason, []).append(name_of(plan.trace))


def _add(found: Inspection, planned: PlannedBatch) -> None:
    found.counts += planned.batch.counts.plus(scored=len(planned.plans))
    for rejected in planned.batch.rejected:
        found.problems[rejected.reason] += 1
        found.first_with_problem.setdefault(rejected.reason, rejected)
    for plan in planned.plans:
        found.skipped.update((skip.metric, skip.reason or "") for skip in plan.skips)
        found.planned.update((job.metric, job.variant) for job in plan.jobs)
