"""The whole of `ragvigil calibrate`: read the labels, score the rows, compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rich.console import Console
from rich.progress import Progress

from ragvigil.calibration.agreement import Agreement
from ragvigil.calibration.labels import Labelled, read_labels
from ragvigil.calibration.measuring import Calibration, Scored, calibration_of, difference
from ragvigil.errors import RunError, UsageError
from ragvigil.judgement import Pending
from ragvigil.metrics import Scorer
from ragvigil.settings.judge import LOCAL, MOST_REQUESTS_WITHOUT_CAP, ScoringSettings
from ragvigil.settings.places import output_of
from ragvigil.settings.root import Settings

_BATCH = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class Study:
    judges: list[Calibration]
    compact_minus_ragas: Agreement | None
    """When both kinds of prompt were tried: the difference, on the rows that both judged."""
    left_out: dict[str, int]


def study(file: str, settings: Settings, split: str | None, compare_prompts: bool) -> Study:
    if compare_prompts and settings.judge.model_for("faithfulness") == LOCAL:
        raise UsageError("--compare-prompts needs an LLM judge. Set judge.model.")
    labels = read_labels(file, settings, split)
    kinds = ["ragas", "compact"] if compare_prompts else [settings.judge.prompts]
    candidates = [_for_faithfulness(settings, prompts) for prompts in kinds]
    # Where the settings name a place, replies are shared with runs, and so is the day's cap.
    output = output_of(settings) if settings.output or settings.source else None
    _require_cap_if_costly(labels.rows, candidates, output)

    scored = [_score(labels.rows, candidate, output) for candidate in candidates]
    return Study(
        judges=[calibration_of(labels.rows, each) for each in scored],
        compact_minus_ragas=difference(labels.rows, *scored) if compare_prompts else None,
        left_out=dict(labels.left_out),
    )


def _for_faithfulness(settings: ScoringSettings, prompts: str) -> ScoringSettings:
    """The settings that score faithfulness as a run would, and as little else as they can."""
    judge = settings.judge.model_copy(update={"prompts": prompts})
    metrics = ["faithfulness"]
    # An LLM's faithfulness heeds the refusals that its answer relevancy finds.
    models = map(judge.model_for, ("faithfulness", "answer_relevancy"))
    if "answer_relevancy" in settings.selected_metrics and LOCAL not in models:
        metrics.append("answer_relevancy")
    changes = {"metrics": metrics, "criteria": {}, "conversation_criteria": {}, "judge": judge}
    return settings.model_copy(update=changes)


def _require_cap_if_costly(
    rows: Sequence[Labelled], candidates: list[ScoringSettings], output: str | None
) -> None:
    if candidates[0].judge.daily_tokens is not None:
        return
    requests = 0
    for settings in candidates:
        with Scorer(settings, output) as scorer:
            requests += scorer.estimate([row.trace for row in rows]).requests
    if requests > MOST_REQUESTS_WITHOUT_CAP:
        raise UsageError(
            f"This would make about {requests:,} requests to the judge, and has made none. "
            "Set a cap in `judge.daily_tokens`, or use fewer rows."
        )


def _score(rows: Sequence[Labelled], settings: ScoringSettings, output: str | None) -> Scored:
    judgements = []
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with progress, Scorer(settings, output) as scorer:
        advance = partial(progress.advance, progress.add_task("Scoring", total=len(rows)))
        for start in range(0, len(rows), _BATCH):
            for result in scorer.score(
                [row.trace for row in rows[start : start + _BATCH]], advance
            ):
                if isinstance(result, Pending) and result.cause != "fault":
                    raise RunError(result.reason)
                faithfulness, *_ = result.judgements if isinstance(result, Pending) else result
                judgements.append(faithfulness)
        return Scored(settings, judgements, scorer.usage)
