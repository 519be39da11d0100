"""What a run tells its user about changes since the last: of the settings, or of ragvigil."""

from collections.abc import Callable, Iterator

from ragvigil.settings import Settings
from ragvigil.store.staging import State

# CHANGELOG.md has each step in full.
_SINCE_FORMAT_1: list[tuple[Callable[[Settings], object], str]] = [
    (
        lambda settings: settings.alerts.rules is None,
        "The default rules now also test the share of flagged answers, and the gate fails when it "
        "is over 40%. To test only means, list your own rules.",
    ),
    (
        lambda settings: settings.judge.claim_threshold is not None,
        "`judge.claim_threshold` was calibrated for the previous local judge. Remove it, or run "
        "`ragvigil calibrate` again.",
    ),
    (
        lambda settings: "segments" not in settings.model_fields_set,
        "Segments are now chosen from the traces' metadata, and their values appear in messages. "
        "`segments = []` turns that off.",
    ),
    (
        lambda settings: settings.judge.embedding_base_url and not settings.judge.embedding_api_key,
        "An embedding server on another host no longer gets OPENAI_API_KEY. If it needs a key, "
        "set RAGVIGIL_JUDGE__EMBEDDING_API_KEY.",
    ),
    (
        lambda settings: settings.retention_days,
        "`retention_days` now removes `user_id` too. Rows that expired earlier keep theirs until "
        "`ragvigil forget --before TIME`.",
    ),
]


def notes_on_changes(before: State, after: State, settings: Settings) -> Iterator[str]:
    if after.segments not in (before.segments, settings.segments):
        yield f"Following the segments {', '.join(after.segments)}. `segments = []` turns that off."
    if not before.judges:
        return  # This is the first run.
    if before.format_version == 1:
        yield "This output is now in format 2, which ragvigil 0.1 cannot open. See CHANGELOG.md."
        yield from (note for applies, note in _SINCE_FORMAT_1 if applies(settings))
    if changed := [m for m, judge in after.judges.items() if before.judges.get(m) != judge]:
        yield (
            f"A new judge or metric applies from now on: {', '.join(changed)}. "
            "`ragvigil rescore` scores the past with it."
        )
    if before.fields != after.fields:
        yield "A change of [fields] or `golden` applies from now on."
