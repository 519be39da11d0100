"""What a dry run found, for people."""

from collections import Counter
from collections.abc import Iterable

import click

from ragvigil.cli.display import describe_usage, plain, print_json, print_table, say, short_path
from ragvigil.pipeline.batch import Batch, Counts
from ragvigil.pipeline.inspection import Inspection
from ragvigil.pipeline.listing import Listing
from ragvigil.pipeline.notes import MissingFields
from ragvigil.sources import Excerpt
from ragvigil.store.rows import trace_row

_PROBLEMS_SHOWN = 10
_TRACES_NAMED = 3


def print_traces(batches: Iterable[Batch], listing: Listing) -> Counts:
    """Traces go to standard output, and the first record with each problem to standard error."""
    counts, missing = Counts(), MissingFields()
    problems: Counter[str] = Counter()
    for batch in batches:
        counts, missing = counts + batch.counts, missing.after(batch.traces)
        for trace in batch.traces:
            print_json(trace_row(trace))
        for rejected in batch.rejected:
            problems[rejected.reason] += 1
            if problems[rejected.reason] == 1 and len(problems) <= _PROBLEMS_SHOWN:
                click.echo(
                    plain(f"{short_path(rejected.place)}: {rejected.reason}").plain, err=True
                )
    if counts.quarantined or counts.ignored:
        click.echo(f"Left out: {counts.quarantined:,} bad, {counts.ignored:,} not RAG.", err=True)
    for note in filter(None, [listing.note(), *missing.notes(())]):
        click.echo(plain(note).plain, err=True)
    return counts


def print_inspection(found: Inspection) -> None:
    counts = found.counts.describe().replace("scored", "to score").replace("quarantined", "bad")
    say(plain(f"{len(found.listing.objects):,} object(s): {counts}", "bold"))
    if found.is_partial:
        say(plain("These figures cover only the newest records. Raise --limit for all.", "yellow"))
    for description in found.formats:
        say()
        say(plain("Format:", "bold"), f"{description.container}; {description.dialect}")
        print_table(["field", "read from"], description.mapping.items())
        if description.fields:
            say(plain(f"Fields seen: {', '.join(description.fields)}", "dim"))
        if description.proposal:
            unread = "These records" if "answer_field" in description.proposal else "Their contexts"
            say(plain(f"{unread} are not read. Try, in ragvigil.toml:", "yellow"))
            say("[fields]")
            for setting, path in description.proposal.items():
                say(f"{setting} = '{path}'")
        if description.first_trace:
            _print_excerpt(description.first_trace)

    print_table(
        ["metric", "traces", "variant", "judge"],
        ([r["metric"], f"{r['traces']:,}", r["variant"], r["judge"]] for r in found.plan()),
    )
    for (metric, reason), count in found.skipped.most_common():
        say(plain(f"{metric}: {count:,} skipped. {reason}", "dim"))
    among = f" of the first {found.checked_for_skips:,}"
    for reason, names in found.judge_skips.items():
        count_of = f"{len(names):,}{among if found.checked_for_skips < found.counts.scored else ''}"
        say(plain(f"The judge would skip {count_of}:", "yellow"), reason)
        for name in names[:_TRACES_NAMED]:
            say(plain(f"  {name}", "dim"))
    for note in found.notes:
        say(plain(note, "yellow"))
    for reason, count in found.problems.most_common(_PROBLEMS_SHOWN):
        first = short_path(found.first_with_problem[reason].place)
        say(plain(f"{count:,} bad, first at {first}:", "yellow"), reason)
    say()
    cost = f"about {describe_usage(found.usage)}" if found.usage else "none, as no LLM is asked"
    say(plain("Judge cost:", "bold"), cost)


def _print_excerpt(trace: Excerpt) -> None:
    rows = [("question", trace.question), ("answer", trace.answer)]
    numbered = enumerate(trace.contexts or (), 1)
    rows += [(f"context {number} of {trace.context_count}", text) for number, text in numbered]
    rows += [] if trace.contexts else [("contexts", "(none)")]
    rows += [("reference", trace.reference)] if trace.reference else []
    print_table(["first trace", "as this mapping reads it"], rows)
