"""What a dry run found, for people."""

from collections import Counter
from collections.abc import Iterable

import click

from ragvigil.cli.display import describe_usage, plain, print_json, print_table, say, short_path
from ragvigil.pipeline.batch import Batch, Counts
from ragvigil.pipeline.inspection import Inspection
from ragvigil.store.rows import trace_row
from ragvigil.trace import Rejected

_PROBLEMS_SHOWN = 10


def print_traces(batches: Iterable[Batch]) -> Counts:
    """Traces go to standard output, and the first record with each problem to standard error."""
    counts = Counts()
    problems: Counter[str] = Counter()
    for batch in batches:
        counts += batch.counts
        for trace in batch.traces:
            print_json(trace_row(trace))
        for rejected in batch.rejected:
            problems[rejected.reason] += 1
            if problems[rejected.reason] == 1 and len(problems) <= _PROBLEMS_SHOWN:
                click.echo(plain(f"{_place(rejected)}: {rejected.reason}").plain, err=True)
    if counts.quarantined or counts.ignored:
        click.echo(f"Left out: {counts.quarantined:,} bad, {counts.ignored:,} not RAG.", err=True)
    return counts


def print_inspection(found: Inspection) -> None:
    counts = found.counts.describe().replace("scored", "to score").replace("quarantined", "bad")
    say(plain(f"{found.objects:,} object(s): {counts}", "bold"))
    if found.is_partial:
        say(plain("These figures cover only the newest records. Raise --limit for all.", "yellow"))
    for description in found.formats:
        say()
        say(plain("Format:", "bold"), f"{description.container}; {description.dialect}")
        print_table(["field", "read from"], description.mapping.items())
        if description.fields:
            say(plain(f"Fields seen: {', '.join(description.fields)}", "dim"))

    print_table(
        ["metric", "traces", "variant", "judge"],
        ([r["metric"], f"{r['traces']:,}", r["variant"], r["judge"]] for r in found.plan()),
    )
    for (metric, reason), count in found.skipped.most_common():
        say(plain(f"{metric}: {count:,} skipped. {reason}", "dim"))
    for reason, count in found.problems.most_common(_PROBLEMS_SHOWN):
        first = _place(found.first_with_problem[reason])
        say(plain(f"{count:,} bad, first at {first}:", "yellow"), reason)
    say()
    cost = f"about {describe_usage(found.usage)}" if found.usage else "none, as no LLM is asked"
    say(plain("Judge cost:", "bold"), cost)


def _place(rejected: Rejected) -> str:
    return short_path(rejected.source) + (f":{rejected.position}" if rejected.position else "")
