"""A comparison as a comment on a pull request.

Users' text goes into code spans, the one place where no link, image, mention or tag takes effect.
"""

import re
from collections.abc import Iterable, Sequence

from ragvigil.analysis.comparison import ComparisonResult
from ragvigil.analysis.worse_questions import WorseQuestion
from ragvigil.comparison import wording

_MOST_BYTES = 60_000  # GitHub takes 65,536 characters in a comment.
_MOST_IN_A_CELL = 600


def render(result: ComparisonResult, questions: int) -> str:
    rows = [wording.cells(row, result) for row in result.metrics]
    blocks = [
        f"### ragvigil: {wording.title(result)}",
        " ".join(wording.explanation(result)),
        f"- **A:** {_code(result.a.name)}, {wording.size_of(result.a)}\n"
        f"- **B:** {_code(result.b.name)}, {wording.size_of(result.b)}",
        _table(wording.HEADER, ([_code(name), *rest] for name, *rest in rows)),
        *(f"> {note}" for note in result.notes),
        f"<sub>{wording.METHOD} Judged by {_code(wording.judges(result))}.</sub>",
    ]
    shown: list[str] = []
    room = _MOST_BYTES - sum(len(block.encode()) for block in blocks)
    for block in map(_question, result.worse_questions[:questions]):
        if (room := room - len(block.encode())) >= 0:
            shown.append(block)
    heading = wording.worse_heading(result, len(shown))
    if shown:
        blocks += [f"<details><summary>{heading}</summary>", *shown, "</details>"]
    elif result.got_worse:
        blocks.append(f"{heading}.")
    return "\n\n".join(blocks) + "\n"


def _question(question: WorseQuestion) -> str:
    rows = ([label, _code(a), _code(b)] for label, a, b in wording.side_by_side(question))
    return f"#### {_code(wording.question_of(question))}\n\n{_table(('', 'A', 'B'), rows)}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    escaped = ([cell.replace("|", r"\|") for cell in cells] for cells in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


def _code(text: str) -> str:
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+", " ", text).strip()
    if len(line) > _MOST_IN_A_CELL:
        line = f"{line[:_MOST_IN_A_CELL]}…"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return line and (f"{fence} {line} {fence}" if "`" in line else f"`{line}`")
