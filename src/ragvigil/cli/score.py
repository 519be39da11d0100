"""`ragvigil score`: records in, and the same records out, in order."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from ragvigil.cli import options
from ragvigil.errors import UsageError

if TYPE_CHECKING:
    from ragvigil.evaluation import RecordScorer
    from ragvigil.trace import Trace

_RECORDS_AT_ONCE = 128

Numbered = list[tuple[int, Any]]


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--metric", "metrics", multiple=True, help="Score only this. May be repeated.")
@click.option("--explain", is_flag=True, help="Add `ragas_judgements`: reasons and evidence.")
@options.config_option
def score(file: BinaryIO, metrics: tuple[str, ...], explain: bool, config: str | None) -> None:
    """Add `ragas_scores` to JSON records, and print them.

    FILE is standard input by default. A bad record is named on standard error, and printed with
    null scores if it is JSON. The command then exits 2.

    \b
      echo '{"question": "Who wrote Emma?", "answer": "Jane Austen."}' | ragvigil score
    """
    from ragvigil.evaluation import RecordScorer
    from ragvigil.settings import load_settings
    from ragvigil.sources import decode_records

    settings = load_settings(config, metrics=list(metrics) or None)
    records = enumerate(decode_records(file, getattr(file, "name", "<stdin>"), settings), 1)
    total = bad = 0
    with RecordScorer(settings) as scorer:
        while chunk := list(islice(records, _RECORDS_AT_ONCE)):
            traces = dict(_last_turns(chunk, scorer))
            _print_scored(chunk, traces, scorer, explain)
            total, bad = total + len(chunk), bad + len(chunk) - len(traces)
    if not total:
        raise UsageError("There are no records. Give JSON objects, in a file or on standard input.")
    if bad:
        raise UsageError(
            f"{bad:,} of {total:,} records were not scored. Correct them as said above."
        )


def _last_turns(chunk: Numbered, scorer: "RecordScorer") -> Iterator[tuple[int, "Trace"]]:
    from ragvigil.evaluation import BadRecord
    from ragvigil.trace import Rejected

    for number, record in chunk:
        if isinstance(record, Rejected):
            click.echo(f"Record {record.position or number}: {record.reason}", err=True)
            continue
        try:
            yield number, scorer.last_turn_of(record)
        except BadRecord as error:
            click.echo(f"Record {number}: {error.problem}", err=True)


def _print_scored(
    chunk: Numbered, traces: dict[int, "Trace"], scorer: "RecordScorer", explain: bool
) -> None:
    from ragvigil.cli.display import print_json
    from ragvigil.evaluation import judge_all, ragas_scores
    from ragvigil.trace import Rejected

    results = judge_all(scorer, list(traces.values()), show_progress=False)
    judged = dict(zip(traces, results, strict=True))
    nulls = dict.fromkeys(scorer.settings.selected_metrics)
    for number, record in chunk:
        if isinstance(record, Rejected):
            continue
        judgements = judged.get(number, [])
        for failed in (judgement for judgement in judgements if judgement.status == "failed"):
            click.echo(f"Record {number}: {failed.metric} failed. {failed.reason}", err=True)
        added = {"ragas_scores": nulls | ragas_scores(judgements, scorer.settings)}
        print_json({**record, **added, **({"ragas_judgements": judgements} if explain else {})})
    sys.stdout.flush()
