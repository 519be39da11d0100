"""A run's summary as a Markdown artifact. It holds no trace text."""

import re

import httpx
from prefect.artifacts import create_markdown_artifact

from ragvigil.pipeline.summary import RunSummary


def publish_artifact(summary: RunSummary) -> RunSummary:
    try:
        create_markdown_artifact(
            _markdown(summary), key="ragvigil-run", description=summary.counts.describe()
        )
    except httpx.HTTPError:
        note = "Prefect did not take the run's artifact. The tables are complete."
        return summary.with_notes(note)
    return summary


def _markdown(summary: RunSummary) -> str:
    blocks = [f"# {summary.counts.describe()}"]
    if summary.error:
        blocks.append(f"**Failed:** {_as_text(summary.error)}")
    blocks += [_as_text(flagged.describe()) for flagged in summary.means.flagged()]
    if means := summary.means.scored():
        rows = [["Metric", "Mean", "95% interval", "Traces", "Variant", "Judge"], ["---"] * 6]
        rows += [
            [
                _as_text(row["metric"]),
                f"{row['mean']:.3f}",
                "{:.2f} to {:.2f}".format(*row["interval"]),
                f"{row['count']:,}",
                _as_text(row["variant"]),
                _as_text(row["judge"]),
            ]
            for row in means
        ]
        blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in rows))

    lines = [f"{alert['state']}: {alert['summary']}" for alert in summary.alerts]
    lines += summary.breaches + summary.notes
    lines += [
        "{metric}: {count:,} {status}. {reason}".format(**r) for r in summary.means.unscored()
    ]
    lines.append(f"Tables: {summary.output}")
    blocks.append("\n".join(f"- {_as_text(line)}" for line in lines))
    return "\n\n".join(blocks)


def _as_text(text: str) -> str:
    """Segment values and field names come from the traces, and must not become markup."""
    return re.sub(r"[\\`*\[\]<>|!#@~&:]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
