"""What an LLM judge would spend on the work that is still to do."""

from collections.abc import Iterator

from ragvigil.errors import UsageError
from ragvigil.judgement import Usage
from ragvigil.pipeline import selection
from ragvigil.pipeline.extraction import due_batches
from ragvigil.pipeline.run import Run
from ragvigil.settings.judge import MOST_REQUESTS_WITHOUT_CAP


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
    seen: set[str] = set()
    for batch in due_batches(run):
        selection.preview_valid(batch, run.settings)
        selection.choose(batch, run, seen)
        seen.update(trace.key for trace in batch.traces)
        if batch.traces:
            yield run.scorer.estimate(batch.traces)
