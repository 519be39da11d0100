"""A comparison as one HTML file, which runs no script and loads nothing."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ragvigil.analysis.comparison import Findings, MetricDifference
from ragvigil.comparison import wording


def render(findings: Findings) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    theme = files("ragvigil.dashboard").joinpath("assets/theme.css").read_text(encoding="utf-8")
    widest = max(abs(end) for row in findings.metrics for end in row.interval)
    bars = [_bar(row, widest) for row in findings.metrics]
    return templates.get_template("page.html").render(
        findings=findings, wording=wording, theme=theme, bars=bars
    )


def _bar(row: MetricDifference, widest: float) -> list[float]:
    """The interval's ends and the difference, from -100 to 100. Better is to the right."""
    stretch = (-100 if row.lower_is_better else 100) / widest
    return [round(value * stretch, 1) for value in (*row.interval, row.difference)]
