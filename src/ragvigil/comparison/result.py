"""What `ragvigil.compare` returns."""

from dataclasses import asdict, fields
from typing import Any, Self

from ragvigil.analysis.comparison import Findings
from ragvigil.comparison import markdown, page, wording


class Comparison(Findings):
    """Its attributes are the keys of `compare --json`. It prints as its verdict."""

    @classmethod
    def of(cls, findings: Findings) -> Self:
        return cls(**{field.name: getattr(findings, field.name) for field in fields(findings)})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_markdown(self, questions: int = 5) -> str:
        """For a pull request. With no `questions`, it holds no trace text."""
        return markdown.render(self, questions)

    def to_html(self) -> str:
        return page.render(self)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __repr__(self) -> str:
        return " ".join([wording.title(self), *wording.explanation(self)])
