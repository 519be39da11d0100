"""A run's summary and the worst rows, for people."""

import sys
from collections.abc import Iterator
from typing import Any

import pyarrow.compute as pc

from ragvigil.analysis.findings import useful_contexts
from ragvigil.analysis.incidents import is_about_answers
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.true_rate import latest_true_rate
from ragvigil.analysis.worst import worst_rows
from ragvigil.cli.display import describe_usage, plain, print_table, say, short_path
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.pipeline.summary import RunSummary
from ragvigil.settings import Settings
from ragvigil.store.schemas import WHY_NO_TEXT
from ragvigil.store.tables import Tables

_WORST_IN_A_SUMMARY = 3
_REASONS_IN_A_SUMMARY = 8
_CLAIMS_SHOWN = 3
_CHARACTERS_SHOWN = 300


def print_run(summary: RunSummary, settings: Settings) -> None:
    counts = summary.counts
    is_idle = not (counts.read or counts.carried_in or summary.error)
    say(plain("Nothing new." if is_idle else counts.describe(), "bold"))
    by_judge = summary.means.flagged()
    for flagged in by_judge:
        say(plain(flagged.describe(), "bold"), *([f"by {flagged.judge}"] if by_judge[1:] else []))
    if by_judge and summary.dashboard and (rate := latest_true_rate(Tables(summary.output))):
        say(rate.describe())
    print_table(
        ["metric", "mean", "95% interval", "traces", "variant", "judge"],
        (_mean_cells(row, settings) for row in summary.means.scored()),
    )
    for row in summary.means.unscored()[:_REASONS_IN_A_SUMMARY]:
        say(plain("{metric}: {count:,} {status}. {reason}".format(**row), "dim"))
    if counts.scored:
        _print_worst_of_run(summary, settings)

    say()
    for incident in summary.alerts:
        _print_incident(incident)
    for note in summary.notes:
        say(plain(note, "yellow"))
    if summary.usage.requests:
        say(f"Judge:     {describe_usage(summary.usage)}")
    say(f"Tables:    {short_path(summary.output)}")
    if summary.dashboard:
        say(f"Dashboard: {short_path(summary.dashboard)}")


def print_worst(row: dict[str, Any], metrics: list[str], show_text: bool = True) -> None:
    scores = ", ".join(f"{name} {row[name]:.2f}" for name in metrics if row[name] is not None)
    say(
        plain(row["trace_id"], "bold", 80),
        plain(f"{row['timestamp']:%Y-%m-%d %H:%M}", "dim"),
        scores,
    )
    if show_text:
        for label, text in _text_of(row):
            style = "red" if label == "unsupported" else ""
            say(plain(f"  {label:>11}", "dim"), plain(text, style, _CHARACTERS_SHOWN))


def _mean_cells(row: dict[str, Any], settings: Settings) -> list[object]:
    metric = row["metric"]
    scale = settings.scale(metric)
    remarks = [f"{scale.low:g} to {scale.high:g}"] if (scale.low, scale.high) != (0, 1) else []
    remarks += ["lower is better"] if scale.lower_is_better else []
    name = f"{metric} ({', '.join(remarks)})" if remarks else metric
    # A threshold at the very best is for single answers: no mean meets it.
    is_poor = (
        not settings.passes(metric, row["mean"]) and scale.quality(settings.threshold(metric)) < 1
    )
    mean = plain(f"{row['mean']:.3f}", "bold red" if is_poor else "bold")
    interval = "{:.2f} to {:.2f}".format(*row["interval"])
    return [name, mean, interval, f"{row['count']:,}", row["variant"], row["judge"]]


def _print_incident(incident: dict[str, Any]) -> None:
    is_firing = incident["state"] == "firing"
    say(
        plain(incident["state"].upper(), "bold red" if is_firing else "yellow"), incident["summary"]
    )
    if not is_firing:
        return
    if diagnosis := (incident["diagnosis"] or {}).get("text"):
        say(plain(f"  {diagnosis}", "dim"))
    if is_about_answers(incident):
        why = f"ragvigil why --alert {incident['alert_id']}"
        say(plain(f"  To find what the bad answers share: {why}", "dim"))
    say(plain(f"  If this is the new normal: ragvigil accept {incident['alert_id']}", "dim"))


def _print_worst_of_run(summary: RunSummary, settings: Settings) -> None:
    scores = Scores(Tables(summary.output), settings)
    of_run = (pc.field("batch") >= summary.first_batch) & (pc.field("run_id") == summary.run_id)
    has_flagged = any(flagged.flagged for flagged in summary.means.flagged())
    rows = worst_rows(scores, FLAGGED_METRIC if has_flagged else None, _WORST_IN_A_SUMMARY, of_run)
    if rows:
        say()
        say(plain("Worst rows", "bold"), plain("(`ragvigil worst` shows more)", "dim"))
    for row in rows:
        # Off a terminal, standard output may go to a log, so it gets no trace text.
        print_worst(row, scores.metrics, show_text=sys.stdout.isatty())


def _text_of(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not row["has_text"]:
        yield "text", f"It was {WHY_NO_TEXT}."
        return
    yield "question", row["user_input"]
    yield "answer", row["response"]
    for metric, label in (("faithfulness", "unsupported"), ("context_recall", "not found")):
        claims = row["evidence"].get(metric, {}).get("claims", [])
        for claim in [claim for claim in claims if not claim["supported"]][:_CLAIMS_SHOWN]:
            yield label, claim["text"]
            if claim.get("passage"):
                yield "nearest", claim["passage"]
    verdicts = row["evidence"].get("context_precision", {}).get("contexts", [])
    if not all(verdict["useful"] for verdict in verdicts):
        yield "contexts", useful_contexts(verdicts)
