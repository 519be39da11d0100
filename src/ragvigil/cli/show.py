"""`ragvigil show`."""

import click

from ragvigil.cli import options


@click.command()
@click.argument("trace_id")
@options.json_option
@options.output_option
@options.config_option
def show(trace_id: str, as_json: bool, output: str | None, config: str | None) -> None:
    """Show one trace, whole, with every judgement's evidence.

    Of several traces with one id it shows the newest. Give a trace's key for any other.

    \b
      ragvigil show 4bf92f3577b34da6a3ce929d0e0e4736
    """
    from ragvigil.analysis.lookup import document_ids, look_up
    from ragvigil.analysis.scores import Scores
    from ragvigil.cli.display import print_json
    from ragvigil.cli.display_trace import print_trace
    from ragvigil.settings import load_settings

    scores = Scores.stored(load_settings(config, output=output))
    found = look_up(scores, trace_id)
    if not as_json:
        print_trace(found, scores.settings)
        return
    row = found.row
    print_json(
        row
        | {
            "document_ids": document_ids(row["retrieved_contexts"], row["context_ids"]),
            "url": scores.settings.url_of_trace(row["trace_id"]),
            "judgements": found.judgements,
            "others": found.others,
        }
    )
