"""The answers that the page holds: those that open alerts name, and then the worst."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

import orjson

from ragvigil.analysis.diagnosis import REACH
from ragvigil.analysis.lookup import worst_with_ids
from ragvigil.analysis.scores import Scores, segment_column
from ragvigil.analysis.trends import SERIES
from ragvigil.dashboard.cards import USUAL, WHOLE, card_of, cut
from ragvigil.store.lookups import in_period
from ragvigil.store.rows import Row

_MOST_NAMED = 100
_BYTES_FOR_NAMED = 2_500_000
_BYTES_FOR_WORST = 1_500_000
_READ_AT_ONCE = 50


def answers(
    scores: Scores, chosen: list[Row], naming: list[Row], segments: Sequence[str], last_page: Row
) -> Row:
    """The page's `cards` by trace key, its `examples`, and the traces `named` by each alert.

    `naming` has an `alert_id`, `metric`, `since` and `trace_ids` for each. The tables are read only
    for what `last_page` lacks.
    """
    known = {key: card for key, card in last_page.get("cards", {}).items() if card["judgements"]}
    named = _with_keys(scores, naming, last_page.get("named", {}))
    in_alerts = [trace for traces in named.values() for trace in traces]
    uncut = {
        key: card for key, card in known.items() if not card.get("is_cut") or card["room"] == WHOLE
    }
    cards = _cards(scores, in_alerts, uncut, WHOLE, _BYTES_FOR_NAMED)
    others = [row for row in chosen if row["trace_key"] not in cards]
    cards |= _cards(scores, others, known, USUAL, _BYTES_FOR_WORST)
    examples = [
        {name: row[name] for name in ("trace_key", "timestamp", "hour", "score", *SERIES)}
        | {"segments": [cut(row[segment_column(name)]) for name in segments]}
        for row in chosen
        if row["trace_key"] in cards
    ]
    return {"cards": cards, "examples": examples, "named": named}


def traces_named(incidents: list[Row], open_alerts: list[Row]) -> list[Row]:
    """For each incident: the traces that its first message named, and its worst now."""
    as_fired = {alert["alert_id"]: alert for alert in open_alerts}
    naming = []
    for incident in incidents:
        alerts = [as_fired.get(incident["alert_id"]), incident]
        alerts += [as_fired.get(alert_id) for alert_id in incident["related_ids"][:2]]
        diagnoses = [alert["diagnosis"] for alert in alerts if alert and alert["diagnosis"]]
        ids = [each["trace_id"] for found in diagnoses for each in found.get("worst", [])]
        naming.append(incident | {"trace_ids": list(dict.fromkeys(ids))})
    return naming


def _with_keys(
    scores: Scores, naming: list[Row], named_before: dict[str, list[Row]]
) -> dict[str, list[Row]]:
    named, room = {}, _MOST_NAMED
    for alert in naming:
        ids = alert["trace_ids"][:room]
        found = {trace["trace_id"]: trace for trace in named_before.get(alert["alert_id"], [])}
        if missing := [trace_id for trace_id in ids if trace_id not in found]:
            found |= _find(scores, missing, alert)
        named[alert["alert_id"]] = [found[trace_id] for trace_id in ids if trace_id in found]
        room -= len(ids)
    return named


def _find(scores: Scores, ids: list[str], alert: Row) -> dict[str, Row]:
    among = in_period(alert["since"] and alert["since"] - timedelta(seconds=REACH), None)
    return worst_with_ids(scores, ids, alert["metric"], ["trace_key", "batch"], among)


def _cards(
    scores: Scores, traces: Iterable[Row], known: dict[str, Row], room: int, most_bytes: int
) -> dict[str, Row]:
    cards: dict[str, Row] = {}
    for card in _read(scores, list({t["trace_key"]: t for t in traces}.values()), known, room):
        as_json = orjson.dumps(card)
        most_bytes -= len(as_json) + 5 * as_json.count(b"<")  # The page escapes it in six bytes.
        if most_bytes < 0 and cards:
            break
        cards[card["trace_key"]] = card
    return cards


def _read(scores: Scores, traces: list[Row], known: dict[str, Row], room: int) -> Iterator[Row]:
    for start in range(0, len(traces), _READ_AT_ONCE):
        some = traces[start : start + _READ_AT_ONCE]
        missing = [trace for trace in some if trace["trace_key"] not in known]
        rows = {row["trace_key"]: row for row in (scores.whole(missing) if missing else [])}
        for key in (trace["trace_key"] for trace in some):
            if row := rows.get(key):
                card = card_of(row, row["judgements"].values(), scores.settings, room)
                yield card | {"room": room}
            elif key in known:
                yield known[key]
