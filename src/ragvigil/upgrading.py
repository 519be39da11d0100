"""What the first run on an older output tells its user. CHANGELOG.md has each step in full."""

from collections.abc import Callable

from ragvigil.settings import Settings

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


def upgrade_notes(last_format: int | None, settings: Settings) -> list[str]:
    """The changes that affect these settings. `last_format` is that of the previous run, if any."""
    if last_format != 1:
        return []
    notes = [note for applies, note in _SINCE_FORMAT_1 if applies(settings)]
    return ["This output is now in format 2, which ragvigil 0.1 cannot open.", *notes]
