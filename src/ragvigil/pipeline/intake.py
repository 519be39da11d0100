"""How much of what a run read was bad."""

from collections import Counter

from ragvigil.errors import RunError
from ragvigil.pipeline.batch import Batch
from ragvigil.pipeline.summary import Counts

# Fewer bad records than this, in a quiet hour or among rows read again, are no change of schema.
_ENOUGH_TO_TELL = 5
_MOST_REASONS = 100


class BadInput(RunError):
    """Most of what a run read was bad."""


class Intake:
    """Counts new records apart, since a file that grows is read again from its start."""

    def __init__(self) -> None:
        self.new_bad = 0
        self.new_good = 0
        self._outside_period = 0
        self._reasons: Counter[str] = Counter()

    def add(self, batch: Batch, newly_quarantined: int) -> None:
        self.new_bad += newly_quarantined
        self.new_good += new_good_in(batch) + batch.outside_period
        self._outside_period += batch.outside_period
        for rejected in batch.rejected:
            if rejected.reason in self._reasons or len(self._reasons) < _MOST_REASONS:
                self._reasons[rejected.reason] += 1

    @property
    def commonest_reason(self) -> str | None:
        return self._reasons.most_common(1)[0][0] if self._reasons else None

    def complaint(self, counts: Counts, is_unattended: bool) -> str | None:
        """What to say if most of the new records were bad, or most of all."""
        bad, total = self.new_bad, self.new_bad + self.new_good
        if bad < _ENOUGH_TO_TELL or bad <= self.new_good:
            bad, total = counts.quarantined, counts.rag_records + self._outside_period
            if bad * 2 <= total or (is_unattended and bad < _ENOUGH_TO_TELL):
                return None
        return (
            f"Most of what was read is bad: {bad:,} of {total:,} records went to quarantine. "
            "`ragvigil inspect` says how to mend them."
        )


def new_good_in(batch: Batch) -> int:
    if batch.tries is not None:
        return 0
    # Traces outside the sample are not looked up, so as many are taken to be new as inside it.
    sampled = len(batch.traces) + batch.counts.duplicates
    share_new = len(batch.traces) / sampled if sampled else 1
    return len(batch.traces) + round(batch.counts.sampled_out * share_new)
