"""`ragvigil forget`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from ragvigil.cli import options
from ragvigil.errors import UsageError

if TYPE_CHECKING:
    from ragvigil.pipeline.forgetting import Removal

_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


@click.command()
@click.option(
    "--user", metavar="ID", multiple=True, help="Every trace of this user, now and later."
)
@click.option("--session", metavar="ID", multiple=True, help="Every trace of this session.")
@click.option("--trace", metavar="ID", multiple=True, help="This trace.")
@click.option(
    "--before",
    metavar="TIME",
    callback=options.parse_time,
    help="The text and user id of every stored trace older than this.",
)
@click.option("--all", "everything", is_flag=True, help="The same, for every stored trace.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.output_option
@options.config_option
def forget(
    user: tuple[str, ...],
    session: tuple[str, ...],
    trace: tuple[str, ...],
    before: datetime | None,
    everything: bool,
    yes: bool,
    output: str | None,
    config: str | None,
) -> None:
    """Remove someone's text and personal ids from `output`, for good. Scores stay.

    It shows what it will remove, and asks. It may run beside the monitor; after a crash, run it
    again. The source is not changed.

    \b
      ragvigil forget --user ana@example.com
    """
    from ragvigil.cli.display import say
    from ragvigil.pipeline.forgetting import ForgetBefore, ForgetOne, ForgetRequest
    from ragvigil.settings import load_settings
    from ragvigil.store.forgotten import IdKind

    given: dict[IdKind, tuple[str, ...]] = {"user": user, "session": session, "trace": trace}
    ids = [(kind, id_.strip()) for kind, values in given.items() for id_ in values]
    if len(ids) + bool(before) + everything != 1 or (ids and not ids[0][1]):
        raise UsageError(
            "Give one of --user ID, --session ID, --trace ID, --before TIME and --all."
        )
    settings = load_settings(config, output=output)
    request: ForgetRequest
    if ids:
        request = ForgetOne(settings, *ids[0])
    else:
        before = before or _END_OF_TIME
        request = ForgetBefore(settings, before.replace(tzinfo=before.tzinfo or UTC))

    removal = request.preview()
    for line in _describe(removal, request.tables.output, ids[0][0] if ids else None):
        say(line)
    if not (yes or _is_confirmed()):
        raise UsageError("Nothing was removed. Answer y, or give --yes.")
    request.carry_out(removal)
    say("Done. The source, and messages that were sent, are not changed.")


def _describe(found: "Removal", output: str, kind: str | None) -> Iterator[str]:
    period = " from {:%Y-%m-%d} to {:%Y-%m-%d}".format(*found.period) if found.period else ""
    counts = {
        f"trace(s){period}, with their evidence and personal ids": found.traces,
        "later turn(s), in whose history it stands": found.later_turns,
        "quarantined record(s)": found.quarantined,
        "trace(s) that wait for the judge or for spans": found.pending,
        "quotation(s) in unsent messages": found.quotes,
        "stored reply(s) of the LLM judge": found.replies,
        "stored reply(s) of no known trace, which may be about anyone": found.stray_replies,
    }
    if kind and not (found.traces or found.quarantined or found.pending):
        yield f"No stored trace has this {kind} id. Check its spelling, unless this is a rerun."
    if any(counts.values()):
        yield f"This removes from {output} the text of:"
        yield from (f"  {count:,} {what}" for what, count in counts.items() if count)
    yield "It deletes the tables' old files, and writes the page again. Scores stay."
    if kind:
        yield f"From now on, traces with this {kind} id are neither scored nor stored."
    for column in found.named_in:
        yield f"The id is also part of the column `{column}`, which stays, to tell duplicates."


def _is_confirmed() -> bool:
    try:
        return click.confirm("This cannot be undone. Go on?")
    except click.Abort:
        return False
