"""What `ragvigil.compare` returns, and its HTML page, which runs no script and loads nothing."""

from dataclasses import asdict, fields
from importlib.resources import files
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from ragvigil.analysis.comparison import ComparisonResult, MetricDifference
from ragvigil.comparison import markdown, wording


class Comparison(ComparisonResult):
    """Its attributes are the keys of `compare --json`. It prints as its verdict."""

    @classmethod
    def of(cls, result: ComparisonResult) -> Self:
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_markdown(self, questions: int = 5) -> str:
        """For a pull request. With no `questions`, it holds no trace text."""
        return markdown.render(self, questions)

    def to_html(self) -> str:
        return _page(self)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __repr__(self) -> str:
        return " ".join([wording.title(self), *wording.explanation(self)])


def _page(result: ComparisonResult) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    theme = files("ragvigil.dashboard").joinpath("assets/theme.css").read_text(encoding="utf-8")
    widest = max(abs(end) for row in result.metrics for end in row.interval)
    bars = [_bar(row, widest) for row in result.metrics]
    return templates.get_template("page.html").render(
        result=result, wording=wording, theme=theme, bars=bars
    )


def _bar(row: MetricDifference, widest: float) -> list[float]:
    """The interval's ends and the difference, from -100 to 100. Better is to the right."""
    stretch = (-100 if row.lower_is_better else 100) / widest
    return [round(value * stretch, 1) for value in (*row.interval, row.difference)]
