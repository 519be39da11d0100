"""Notices and alerts as the JSON that channels receive."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from ragvigil.alerts.alert import Alert, iso
from ragvigil.alerts.notify.notices import Notice
from ragvigil.alerts.wording import full_name, inert, scope
from ragvigil.analysis.lookalikes import spellings
from ragvigil.analysis.lookup import worst_with_ids
from ragvigil.analysis.rows import DAY, between
from ragvigil.analysis.scores import Scores
from ragvigil.settings import Settings
from ragvigil.store.erasing import HAS_TEXT
from ragvigil.store.lookups import is_in
from ragvigil.store.tables import Tables

LISTED = 20
DESCRIBED = 5
LINKED = 3
LONGEST_LINK = 500
QUOTED = 3
QUOTE_LENGTH = 300
_QUOTED_COLUMNS = ("user_input", "response")

Quotes = Sequence[Mapping[str, str]]


class Origin(NamedTuple):
    """The monitor that a message comes from."""

    output: str
    settings: Settings

    def link(self, alert: Alert) -> str | None:
        """The dashboard, opened on the alert's fall where it is served."""
        if not (page := self.settings.alerts.dashboard_url):
            return f"{self.output}/dashboard.html" if self.output else None
        where = alert.diagnosis if alert.diagnosis and alert.diagnosis.segment else alert
        view = {"metric": alert.metric, "segment": where.segment, "value": where.segment_value}
        incident = alert.incident or alert
        if incident.statistic and incident.since:
            # Dates, so that the link shows the same days whenever it is opened.
            view["since"] = iso(incident.since - DAY)[:10]
            view["until"] = iso(incident.until + 2 * DAY)[:10] if incident.until else None
        fragment = urlencode({key: value for key, value in view.items() if value})
        return f"{page}#{fragment}" if fragment else page

    def link_to_trace(self, trace_id: str) -> str:
        """In the user's tracing tool. Empty without `trace_url`."""
        url = self.settings.url_of_trace(trace_id) or ""
        return url if len(url) <= LONGEST_LINK else ""


def compose(notice: Notice, origin: Origin, now: int, quotes: Quotes = ()) -> dict[str, Any]:
    first = notice.alerts[0]
    dashboard = origin.link(first)
    paragraphs = [_describe(alert, origin) for alert in notice.alerts[:DESCRIBED]]
    paragraphs += [_describe(alert, origin) for alert in notice.related if alert.worse_since][:1]
    paragraphs += _list("And", notice.alerts[DESCRIBED:])
    is_ending = notice.status in ("resolved", "retired")
    if is_ending:
        paragraphs += _list("Not yet recovered", notice.related)
    else:
        # A fall everywhere shows in every segment, and naming them would point at the wrong thing.
        also = [alert for alert in notice.related if alert.segment == first.segment]
        paragraphs += _list("In the same incident", also)
    if notice.status in ("firing", "reminder") and first.value is not None:
        paragraphs.append(
            f"To find what the bad answers share: ragvigil why --alert {first.alert_id}\n"
            f"To take this level as normal: ragvigil accept {first.alert_id}"
        )
    paragraphs += map(as_paragraph, quotes)
    if dashboard:
        paragraphs.append(f"Dashboard: {dashboard}")
    return {
        "status": notice.status,
        "severity": first.severity,
        "time": iso(now),
        "title": _title(notice),
        "text": "\n\n".join(paragraphs),
        "output": origin.output,
        "dashboard": dashboard,
        "alerts": [_inert_json(alert, origin) for alert in notice.alerts[:LISTED]],
        "incident_ids": [alert.incident_id or alert.alert_id for alert in notice.alerts],
        "related": [_inert_json(alert, origin) for alert in notice.related[:LISTED]],
        **({"quotes": list(quotes)} if quotes else {}),
    }


def alertmanager_alert(alert: Alert, origin: Origin, now: int) -> dict[str, Any]:
    """One alert for Alertmanager's API. One that is firing gets its `endsAt` when it is sent."""
    labels = {
        "alertname": alert.rule,
        "service": "ragvigil",
        "output": origin.output,
        "alert_id": alert.alert_id,
        "severity": alert.severity,
        "kind": alert.kind,
        "metric": alert.metric,
        "segment": alert.segment,
        "segment_value": alert.segment_value and inert(alert.segment_value),
    }
    notes = {
        "summary": alert.summary,
        "description": _describe(alert, origin),
        "dashboard": origin.link(alert),
    }
    body = {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {name: value for name, value in notes.items() if value},
        "startsAt": iso(min(alert.since or now, now)),
    }
    return body if alert.state == "firing" else body | {"endsAt": iso(now)}


def fetch_quotes(notice: Notice, scores: Scores) -> Quotes:
    """The worst questions and answers behind the first alert that names any."""
    alert = next((alert for alert in notice.alerts if alert.diagnosis), None)
    if notice.status != "firing" or not alert or not alert.diagnosis:
        return []
    ids = list(dict.fromkeys(example.trace_id for example in alert.diagnosis.worst))
    columns = [*_QUOTED_COLUMNS, "has_text"]
    rows = worst_with_ids(scores, ids, alert.metric, columns, between(alert.since or 0))
    return [_quote(rows[each]) for each in ids if each in rows and rows[each]["has_text"]][:QUOTED]


def stored_quotes(tables: Tables, trace_ids: Collection[str]) -> Quotes:
    """Every quote that the tables hold for these ids, which are as messages write them."""
    where = is_in("trace_id", [name for each in trace_ids for name in spellings(each)]) & HAS_TEXT
    rows = tables.read("scores", ["trace_id", *_QUOTED_COLUMNS], where)
    return list(map(_quote, rows.to_pylist()))


def _quote(row: Mapping[str, Any]) -> dict[str, str]:
    return {
        "trace_id": inert(row["trace_id"]),
        "question": inert(row["user_input"] or "", QUOTE_LENGTH),
        "answer": inert(row["response"] or "", QUOTE_LENGTH),
    }


def as_paragraph(quote: Mapping[str, str]) -> str:
    return f"Trace {quote['trace_id']}\nQ: {quote['question']}\nA: {quote['answer']}"


def _title(notice: Notice) -> str:
    first, more = notice.alerts[0], len(notice.alerts) - 1
    title = f"[{notice.status.capitalize()}] {full_name(first)}"
    if first.diagnosis and first.diagnosis.changes:
        change = first.diagnosis.changes[0]
        if change.segment != first.segment:
            title += f", with {scope(change.segment, change.value)}"
    elif first.diagnosis and first.diagnosis.segment and not first.segment:
        title += f", mostly in {scope(first.diagnosis.segment, first.diagnosis.segment_value)}"
    return f"{title} (and {more} more)" if more else title


def _describe(alert: Alert, origin: Origin) -> str:
    lines = [alert.summary]
    if alert.diagnosis and alert.state == "firing":
        worst = (f"{inert(e.trace_id)} ({e.score:.2f})" for e in alert.diagnosis.worst)
        lines += [alert.diagnosis.text, f"Worst traces: {', '.join(worst)}"]
        lines += [origin.link_to_trace(each.trace_id) for each in alert.diagnosis.worst[:LINKED]]
    return "\n".join(filter(None, lines))


def _list(heading: str, alerts: Sequence[Alert]) -> list[str]:
    if not alerts:
        return []
    names = "; ".join(map(full_name, alerts[:DESCRIBED]))
    more = f"; and {len(alerts) - DESCRIBED} more" if len(alerts) > DESCRIBED else ""
    return [f"{heading}: {names}{more}."]


def _inert_json(alert: Alert, origin: Origin) -> dict[str, Any]:
    """Receivers paste these fields into chat messages, so users' values are inert here too."""
    fields = alert.as_json()
    diagnosis = fields["diagnosis"] or {}
    for example in diagnosis.get("worst", []):
        if url := origin.link_to_trace(example["trace_id"]):
            example["url"] = url
    for holder in (fields, diagnosis, *diagnosis.get("worst", []), *diagnosis.get("changes", [])):
        for key in ("segment_value", "trace_id", "previous"):
            if holder.get(key):
                holder[key] = inert(holder[key])
    for document in diagnosis.get("documents", []):
        document["id"] = inert(document["id"])
    for change in diagnosis.get("changes", []):
        change["value"] = inert(change["value"])
    return fields
