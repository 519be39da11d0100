"""The whole of `ragvigil calibrate`: read the labels, score the rows, compare."""

from collections.abc import Sequence
from dataclasses import dataclass

from ragvigil.analysis.true_rate import TrueRate
from ragvigil.calibration.agreement import Agreement
from ragvigil.calibration.labels import read_labels
from ragvigil.calibration.measuring import Calibration, Scored, calibration_of, difference
from ragvigil.calibration.storing import estimate_and_store
from ragvigil.errors import UsageError
from ragvigil.evaluation import judge_all, place_for_replies
from ragvigil.metrics import Scorer, plan
from ragvigil.settings.judge import LOCAL, ScoringSettings
from ragvigil.settings.root import Settings
from ragvigil.trace import Trace


@dataclass(frozen=True, slots=True, kw_only=True)
class Study:
    judges: list[Calibration]
    compact_minus_ragas: Agreement | None
    """When both kinds of prompt were tried: the difference, on the rows that both judged."""
    left_out: dict[str, int]
    true_rates: list[TrueRate]
    """One for each random sample that the rows come from, if it has enough labels."""
    notes: list[str]


def study(file: str, settings: Settings, split: str | None, compare_prompts: bool) -> Study:
    if compare_prompts and settings.judge.model_for("faithfulness") == LOCAL:
        raise UsageError("--compare-prompts needs an LLM judge. Set judge.model.")
    labels = read_labels(file, settings, split)
    kinds = ["ragas", "compact"] if compare_prompts else [settings.judge.prompts]
    candidates = [_for_faithfulness(settings, prompts) for prompts in kinds]
    traces, output = [row.trace for row in labels.rows], place_for_replies(settings)
    plans = [[plan(trace, candidate) for trace in traces] for candidate in candidates]
    Scorer(candidates[0], output).require_cap_if_costly(plans)

    scored = [_score(traces, candidate, output) for candidate in candidates]
    judges = [calibration_of(labels.rows, each) for each in scored]
    true_rates, notes = estimate_and_store(labels.rows, settings)
    return Study(
        judges=judges,
        compact_minus_ragas=difference(labels.rows, *scored) if compare_prompts else None,
        left_out=dict(labels.left_out),
        true_rates=true_rates,
        notes=notes,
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


def _score(traces: Sequence[Trace], settings: ScoringSettings, output: str | None) -> Scored:
    with Scorer(settings, output) as scorer:
        return Scored(settings, [first for first, *_ in judge_all(scorer, traces)], scorer.usage)
