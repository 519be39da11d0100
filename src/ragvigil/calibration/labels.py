"""Read a file of labelled traces."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ragvigil.calibration.sampling import Draw
from ragvigil.calibration.sheet import DRAW, LABEL, restored
from ragvigil.errors import UsageError
from ragvigil.settings.sources import SourceSettings
from ragvigil.sources import decode_records, read_records
from ragvigil.store.files import locate, storage_errors
from ragvigil.trace import Rejected, Trace
from ragvigil.validation import first_problem

# A spreadsheet writes TRUE and FALSE in its own language.
_YES = {"yes", "y", "true", "t", "1", "faithful", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"no", "n", "false", "f", "0", "unfaithful", "falsch", "faux", "falso", "onwaar"}
_BLANK = {"", "none", "null", "nan", "n/a", "?", "-"}


@dataclass(frozen=True, slots=True)
class Labelled:
    trace: Trace
    faithful: bool
    group: str
    """Rows of one group, such as the answers to one question, are not independent."""
    draw: Draw | None = None
    """For a row of a sheet: how it came to be chosen."""


@dataclass(slots=True)
class Labels:
    rows: list[Labelled] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many records cannot be used, by reason."""


def read_labels(uri: str, settings: SourceSettings, split: str | None = None) -> Labels:
    labels = Labels()
    has_label_column = False
    for number, record in enumerate(_records(uri, settings), 1):
        if isinstance(record, Rejected):
            labels.left_out[record.reason] += 1
            continue
        record = {str(key).strip(): value for key, value in record.items()}
        extras = {key.lower(): value for key, value in record.items()}
        has_label_column |= LABEL in extras
        if split is not None and extras.get("split") != split:
            continue
        where = f"Record {number} of {uri}"
        faithful = _label(extras.get(LABEL), where)
        trace = _trace(record, settings)
        if faithful is None:
            labels.left_out["It has no label."] += 1
        elif isinstance(trace, str):
            labels.left_out[trace] += 1
        else:
            group = str(extras.get("group") or trace.user_input)
            labels.rows.append(Labelled(trace, faithful, group, _draw(extras.get(DRAW), where)))

    if not has_label_column:
        raise UsageError(f"{uri} has no `{LABEL}` column. Add one, with yes or no for each row.")
    if not labels.rows and not labels.left_out:
        raise UsageError(f"No row of {uri} has the split {split!r}. Check --split.")
    if not labels.rows:
        reason = labels.left_out.most_common(1)[0][0]
        raise UsageError(
            f"No row of {uri} can be used. {reason} "
            f"Each needs a question, an answer, contexts, and yes or no under `{LABEL}`."
        )
    return labels


def _records(uri: str, settings: SourceSettings) -> Iterator[dict[str, Any] | Rejected]:
    fs, path = locate(uri)
    with storage_errors(uri):
        if not fs.isfile(path):
            raise UsageError(f"There is no file {uri}. Name a file of labelled traces.")
        with fs.open(path, "rb") as stream:
            for record in decode_records(stream, uri, settings):
                if isinstance(record, Rejected) and record.position is None:
                    raise UsageError(f"Cannot read {uri}. {record.reason}")
                yield record


def _label(value: object, where: str) -> bool | None:
    word = str(value).strip().lower().removesuffix(".0")
    if word in _YES | _NO:
        return word in _YES
    if word in _BLANK:
        return None
    raise UsageError(f"{where} has a `{LABEL}` that is neither yes nor no. Fix it, or clear it.")


def _draw(cell: object, where: str) -> Draw | None:
    try:
        return Draw.from_cell(str(cell)) if cell else None
    except ValueError:
        raise UsageError(f"{where} has a changed `{DRAW}`. Restore it, or clear it.") from None


def _trace(record: dict[str, Any], settings: SourceSettings) -> Trace | str:
    """The trace that the label is about, which is a conversation's last turn; or why not."""
    items = list(read_records([restored(record)], settings, now=datetime.now(UTC)))
    trace = items[-1] if items else None
    if not isinstance(trace, Trace):
        return getattr(trace, "reason", "It is not a trace.")
    if problem := first_problem(trace):
        return problem
    if trace.retrieved_contexts is None:
        return "It has no contexts."
    return trace
