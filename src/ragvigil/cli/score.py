"""`ragvigil score`."""

from typing import BinaryIO

import click

from ragvigil.cli import options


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
    from ragvigil.cli.score_records import score_records
    from ragvigil.settings import load_settings

    score_records(file, load_settings(config, metrics=list(metrics) or None), explain)
