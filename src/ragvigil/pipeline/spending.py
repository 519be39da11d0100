"""What an LLM judge would spend on the work that is still to do."""

from collections.abc import Iterator
from itertools import chain

from ragvigil.errors import UsageError
from ragvigil.judgement import Usage
from ragvigil.pipeline import selection
from ragvigil.pipeline.extraction import carried_batch, read_batches
from ragvigil.pipeline.run import Run
from ragvigil.settings.judge import MOST_REQUESTS_WITHOUT_CAP
from ragvigil.store import lookups


def refuse_an_uncapped_spree(run: Run) -> None:
    if not run.scorer.needs_llm or run.settings.judge.daily_tokens is not None:
        return
    requests = 0
    for usage in _forecast(run):
        requests += usage.requests
        if requests > MOST_REQUESTS_WITHOUT_CAP:
            raise UsageError(
                f"This run would make over {MOST_REQUESTS_WITHOUT_CAP:,} requests to the judge, "
                "and has made none. Set a cap in `judge.daily_tokens`, or lower `sample`; "
                "`ragvigil inspect` estimates the cost."
            )


def sample_that_fits(run: Run) -> float:
    """The share at which the work done today and the work that waits fit in one day's cap."""
    cap = run.settings.judge.daily_tokens or 0
    waiting = sum(usage.prompt_tokens + usage.completion_tokens for usage in _forecast(run))
    return run.settings.sample * cap / (cap + waiting)


def _forecast(run: Run) -> Iterator[Usage]:
    unread = read_batches(run, list(run.due.values()), run.ledger.state.spans) if run.due else ()
    seen: set[str] = set()
    for batch in chain([carried_batch(run)], unread):
        selection.keep_sampled(batch, run.settings.sample)
        selection.preview_valid(batch, run.settings)
        selection.keep_unseen(batch, seen)
        seen.update(trace.key for trace in batch.traces)
        selection.keep_unseen(batch, lookups.published_keys(run.tables, batch.traces))
        selection.add_references(batch, run.golden)
        if batch.traces:
            yield run.scorer.estimate(batch.traces)
