"""What `ragvigil calibrate` prints."""

from ragvigil.calibration.agreement import FEWEST_OF_A_CLASS, Agreement, Estimate
from ragvigil.calibration.measuring import Calibration, Disagreement
from ragvigil.calibration.study import Study
from ragvigil.cli.display import describe_usage, plain, print_table, say

_MOST_CHARACTERS = 300
_MOST_CLAIMS = 3


def print_study(study: Study, show: int) -> None:
    for calibration in study.judges:
        _print_disagreements(calibration, show)
    for reason, count in study.left_out.items():
        say(f"Left out: {count:,}. {reason}")
    for calibration in study.judges:
        _print_counts(calibration)

    rows = [[each.judge, *_cells(each.agreement)] for each in study.judges]
    if study.compact_minus_ragas:
        rows.append(["compact minus ragas", *_cells(study.compact_minus_ragas)])
    print_table(["Judge, with 95% intervals", "F1", "Balanced accuracy", "Kappa"], rows)
    for calibration in study.judges:
        _print_threshold(calibration)
    say()
    for rate in study.true_rates:
        say(plain(rate.describe(), "bold"))
    for note in study.notes:
        say(note)


def _print_counts(calibration: Calibration) -> None:
    say(
        f"{calibration.judge} judged {calibration.rows:,} rows. Your labels call "
        f"{calibration.unfaithful:,} unfaithful; it flags {calibration.flagged:,}, "
        "by a faithfulness below 1."
    )
    for reason, count in calibration.not_judged.items():
        say(f"  Not judged: {count:,}. {reason}")
    if calibration.usage.requests:
        say(f"  That took {describe_usage(calibration.usage)}.")


def _print_threshold(calibration: Calibration) -> None:
    threshold = calibration.threshold
    if threshold is None:
        say(
            f"To get a threshold, label at least {FEWEST_OF_A_CLASS} faithful and "
            f"{FEWEST_OF_A_CLASS} unfaithful answers, to as many different questions."
        )
        return
    tuned, present = threshold.held_out.balanced_accuracy, calibration.agreement.balanced_accuracy
    say(
        f"The best threshold for {calibration.judge} is",
        plain(f"{threshold.setting} = {threshold.value}", "bold"),
    )
    say(f"  Cross-validated balanced accuracy: {_cell(tuned)}.")
    if tuned and present and tuned.value <= present.value:
        say("  That is no better than the figure in the table.")


def _print_disagreements(calibration: Calibration, show: int) -> None:
    shown = calibration.disagreements[:show]
    if shown:
        count = f"{len(shown)} of {len(calibration.disagreements):,}"
        say(plain(f"Disagreements with {calibration.judge}, the surest first ({count})", "bold"))
        say()
    for disagreement in shown:
        _print_disagreement(disagreement)
        say()


def _print_disagreement(row: Disagreement) -> None:
    label = "faithful" if row.faithful else "unfaithful"
    score = "found no claims" if row.score is None else f"gave {row.score:.2f}"
    say(plain(row.trace_id, "bold"), f"is labelled {label}; the judge {score}.")
    lines = [("Question", row.user_input), ("Answer", row.response)]
    for claim in row.unsupported_claims[:_MOST_CLAIMS]:
        lines += [("Unsupported", claim["text"]), ("  Nearest", claim["passage"] or "nothing")]
    for name, text in lines:
        say(plain(f"  {name + ':':12}", "dim"), plain(text, most=_MOST_CHARACTERS))


def _cells(agreement: Agreement) -> list[str]:
    return [_cell(each) for each in (agreement.f1, agreement.balanced_accuracy, agreement.kappa)]


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return "undefined"
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"
