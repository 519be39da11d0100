"""What the judges found, as judgements."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import orjson

from ragvigil.judgement import DECIMALS, Judgement, Pending
from ragvigil.judges.evidence import Claims, Skip
from ragvigil.judges.llm.evidence import Finding
from ragvigil.judges.llm.faults import Failed, Postponed
from ragvigil.metrics.planning import Job

_NO_CLAIMS = Skip(reason="The judge found no claims to check.")


def result_of(
    planned: Sequence[Job | Judgement], findings: Mapping[Job, tuple[str, Finding]]
) -> list[Judgement] | Pending:
    """One trace's result, from the variant that was used and the finding of each of its jobs."""
    judgements = [
        _judgement(step, *findings[step]) if isinstance(step, Job) else step for step in planned
    ]
    found = [findings[step][1] for step in planned if isinstance(step, Job)]
    postponed = [finding for finding in found if isinstance(finding, Postponed)]
    if not postponed:
        return judgements
    gravest = min(postponed, key=lambda p: ("outage", "budget", "fault").index(p.cause))
    return Pending(cause=gravest.cause, reason=str(gravest), judgements=judgements)


def _judgement(job: Job, variant: str, finding: Finding) -> Judgement:
    judgement = partial(Judgement, metric=job.metric, variant=variant, judge=job.judge)
    if isinstance(finding, Claims) and not finding.claims:
        finding = _NO_CLAIMS
    if isinstance(finding, Skip):
        return judgement(status="skipped", reason=finding.reason, applies=finding.applies)
    if isinstance(finding, Failed | Postponed):
        return judgement(status="failed", reason=str(finding))

    from ragvigil.ragas_adapter.formulas import score_of

    score = score_of(job.metric, job.trace, finding)
    if not math.isfinite(score):
        return judgement(status="failed", reason="The judge's evidence gives no number.")
    # The same shape as dataclasses.asdict gives, in a tenth of the time.
    evidence = orjson.loads(orjson.dumps(finding, option=orjson.OPT_SERIALIZE_NUMPY))
    return judgement(status="scored", score=round(score, DECIMALS), evidence=evidence)
