"""What a run reads: the pending traces, then the objects that the ledger lacks, newest first."""

from collections.abc import Generator, Iterator
from datetime import datetime
from math import floor, log10
from typing import Self

from attrs import evolve

from ragvigil.pipeline import pending_text
from ragvigil.pipeline.batch import Batch, PlannedBatch
from ragvigil.pipeline.batching import Backfill, Batcher
from ragvigil.pipeline.extraction import Reader, read_all
from ragvigil.pipeline.listing import list_source
from ragvigil.pipeline.selection import Planner, keep_valid
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.summary import RunSummary, SourceCoverage
from ragvigil.pipeline.workers import Workers
from ragvigil.sources import SpanBuffer, reading_version, settings_version
from ragvigil.store import lookups
from ragvigil.store.files import SourceObject
from ragvigil.store.ledger import Ledger

_MOST_RECORDS = 10_000


class LedgerReader(Reader):
    def __init__(self, spec: RunSpec, ledger: Ledger, workers: Workers) -> None:
        self._spec, self._settings = spec, spec.settings
        self._ledger = ledger
        self._workers = workers
        self._unread: dict[str, SourceObject] = {}
        # For each unchanged object that is read again, the positions to take. None stands for all.
        self._retries: dict[str, set[int | None]] = {}
        self._newest_arrival: datetime | None = None
        self._notes: list[str] = []
        self._batches: Generator[Batch] = self._list_and_read()
        self._last = Batch()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._batches.close()

    def next_batch(self, summary: RunSummary | None) -> Batch | None:
        if summary and summary.lost_race:
            self._batches.close()
            self._batches = self._list_and_read()
        else:
            for obj in self._last.finished:
                del self._unread[obj.uri]
        batch = super().next_batch(summary)
        self._last = batch or Batch()
        return batch

    def coverage(self) -> SourceCoverage:
        return SourceCoverage(len(self._unread), self._newest_arrival, tuple(self._notes))

    def whole_source(self) -> Iterator[Batch]:
        """All that the source holds now, whatever earlier runs have read."""
        objects = list_source(self._spec.source, self._spec.output).objects
        return read_all(objects, self._settings, workers=self._workers)

    def sample_that_fits(self) -> float:
        """The `sample` at which the work done today and the work that is left fit one day's cap."""
        cap = self._settings.judge.daily_tokens or 0
        usages = (self._workers.scorer.estimate(planned.plans) for planned in self._forecast())
        left = sum(usage.prompt_tokens + usage.completion_tokens for usage in usages)
        share = self._settings.sample * cap / (cap + left)
        scale: int = 10 ** (1 - floor(log10(share)))  # Two significant digits, rounded down.
        return floor(share * scale) / scale

    def _list_and_read(self) -> Generator[Batch]:
        self._ledger.catch_up()
        self._find_unread()
        self._workers.scorer.require_cap_if_costly(planned.plans for planned in self._forecast())
        yield from self._read()

    def _find_unread(self) -> None:
        """The objects that are new, changed, or worth another try."""
        spec, tables = self._spec, self._ledger.tables
        window = spec.lookback if spec.mode == "scheduled" else spec.period
        listing = list_source(spec.source, spec.output, window)
        if listing.objects:
            self._newest_arrival = listing.objects[0].modified
        elif spec.mode == "manual" and not tables.exist():
            listing.require_objects(spec.source)

        reads = lookups.past_reads(tables, listing.objects)
        self._retries = self._worth_another_try(reads)
        unread = [o for o in listing.objects if o.uri not in reads or o.uri in self._retries]
        # An object cannot hold traces from after it was written.
        self._unread = {o.uri: o for o in unread if not window or o.modified >= window.since}

        objects, folders = len(unread) - len(self._unread), listing.folders_outside_window
        left = [f"{objects:,} unread object(s)"] if objects else []
        left += [f"{folders:,} date folder(s), unlisted"] if folders else []
        self._notes = []
        if left and spec.mode == "scheduled":
            self._notes += [
                f"Left, as older than lookback_days ({self._settings.lookback_days:g}): "
                f"{' and '.join(left)}. `ragvigil backfill` reads what is new in them."
            ]
        self._notes += filter(None, [listing.note()])

    def _worth_another_try(
        self, reads: dict[str, list[lookups.PastRead]]
    ) -> dict[str, set[int | None]]:
        """New settings may accept a record that was rejected, or sample one that was left out."""
        version, sample = reading_version(self._settings), self._settings.sample
        outdated = [uri for uri, past in reads.items() if version not in (r.settings for r in past)]
        retries = lookups.quarantined_positions(self._ledger.tables, outdated)
        retries |= {uri: {None} for uri in self._to_take_whole(retries, reads)}
        # The spans of a rejected trace may lie in any object.
        of_spans = [uri for uri in outdated if reads[uri][0].has_spans]
        if any(uri in retries for uri in of_spans):
            retries |= {uri: {None} for uri in of_spans}
        if self._spec.mode == "backfill":
            sampled = [uri for uri, past in reads.items() if all(r.sample < sample for r in past)]
            retries |= {uri: {None} for uri in sampled}
        return retries

    def _to_take_whole(
        self, rejected: dict[str, set[int | None]], reads: dict[str, list[lookups.PastRead]]
    ) -> set[str]:
        """Objects to read in full: one rejected record may now parse as many, at new positions."""
        unchanged = settings_version(self._settings)
        # Under the same settings, what was published is recognised by its key.
        upgraded = {uri for uri in rejected if unchanged in (past.settings for past in reads[uri])}
        from_the_start = {uri for uri, at in rejected.items() if at == set(range(1, len(at) + 1))}
        scored = lookups.stored_among(self._ledger.tables, "scores", "source", from_the_start)
        return upgraded | (from_the_start - scored)

    def _read(self) -> Iterator[Batch]:
        state, now = self._ledger.state, self._spec.clock()
        if state.pending:
            yield pending_text.pending_batch(state.pending, self._settings, now)
        if self._unread or state.waiting_for_spans:
            for batch in self._cut(pending_text.span_buffer(state.spans, self._settings, now)):
                newest = next((obj.modified for obj in self._unread.values()), None)
                screened = self._workers.screened(self._without_accepted(batch))
                yield evolve(screened, newest_arrival=newest)

    def _cut(self, buffer: SpanBuffer) -> Iterator[Batch]:
        spec, settings = self._spec, self._settings
        objects, now = list(self._unread.values()), spec.clock()
        items = self._workers.read(objects, now)
        # Enough records that `batch_size` of them are left for each worker after sampling.
        wanted = int(settings.batch_size * self._workers.count() / settings.sample)
        size = max(min(wanted, _MOST_RECORDS), settings.batch_size)
        if spec.period is None:
            return Batcher(objects, buffer, size, now).batches(items)
        backfill = Backfill(spec.period, buffer, spec.lookback)
        batcher = Batcher(objects, SpanBuffer(None, settings), size, now)
        return backfill.within_period(batcher.batches(backfill.without_pending_traces(items)))

    def _without_accepted(self, batch: Batch) -> Batch:
        """Of an unchanged object, take only what was rejected: new [fields] may give new keys."""

        def is_wanted(source: str, position: int) -> bool:
            positions = None if source in batch.sources_of_spans else self._retries.get(source)
            return positions is None or position in positions or None in positions

        wanted = [trace for trace in batch.traces if is_wanted(trace.source, trace.position)]
        return batch.keeping(wanted, others_are="duplicates")

    def _forecast(self) -> Iterator[PlannedBatch]:
        """The work that is still to do."""
        planner = Planner(self._settings, self._ledger, self._spec.mode == "scheduled", dry=True)
        for batch in self._read():
            yield planner.plan(keep_valid(batch, self._settings, quick=True))
