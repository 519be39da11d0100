"""The stream of `ragvigil score`: records in, and the same records out, in order."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

import click

from ragvigil.cli.display import print_json
from ragvigil.errors import UsageError
from ragvigil.evaluation import BadRecord, Evaluator, ragas_scores
from ragvigil.settings import Settings
from ragvigil.sources import decode_records
from ragvigil.trace import Rejected, Trace

_RECORDS_AT_ONCE = 128

Numbered = list[tuple[int, Any]]


def score_records(file: BinaryIO, settings: Settings, explain: bool) -> None:
    records = enumerate(decode_records(file, getattr(file, "name", "<stdin>"), settings), 1)
    total = bad = 0
    with Evaluator(settings) as evaluator:
        while chunk := list(islice(records, _RECORDS_AT_ONCE)):
            traces = dict(_last_turns(chunk, evaluator))
            _print_scored(chunk, traces, evaluator, explain)
            total, bad = total + len(chunk), bad + len(chunk) - len(traces)
    if not total:
        raise UsageError("There are no records. Give JSON objects, in a file or on standard input.")
    if bad:
        raise UsageError(f"{bad:,} of {total:,} records were not scored. Mend them as said above.")


def _last_turns(chunk: Numbered, evaluator: Evaluator) -> Iterator[tuple[int, Trace]]:
    for number, record in chunk:
        if isinstance(record, Rejected):
            click.echo(f"Record {record.position or number}: {record.reason}", err=True)
            continue
        try:
            yield number, evaluator.last_turn_of(record)
        except BadRecord as error:
            click.echo(f"Record {number}: {error.problem}", err=True)


def _print_scored(
    chunk: Numbered, traces: dict[int, Trace], evaluator: Evaluator, explain: bool
) -> None:
    judged = dict(zip(traces, evaluator.judge(list(traces.values())), strict=True))
    nulls = dict.fromkeys(evaluator.settings.selected_metrics)
    for number, record in chunk:
        if isinstance(record, Rejected):
            continue
        judgements = judged.get(number, [])
        for failed in (judgement for judgement in judgements if judgement.status == "failed"):
            click.echo(f"Record {number}: {failed.metric} failed. {failed.reason}", err=True)
        added = {"ragas_scores": nulls | ragas_scores(judgements, evaluator.settings)}
        print_json({**record, **added, **({"ragas_judgements": judgements} if explain else {})})
    sys.stdout.flush()
