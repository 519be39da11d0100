"""Made-up scores, and a monitor that reviews them as a run does."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ragvigil.alerts import RunFacts, mark_delivered, review
from ragvigil.metrics import judges_of
from ragvigil.settings import Settings
from ragvigil.store.schemas import SCHEMAS, scores_schema
from ragvigil.store.tables import Tables

START = datetime(2026, 3, 2, tzinfo=UTC)
HOUR = timedelta(hours=1)
TENANT = "metadata.tenant"
METRICS = ("answer_relevancy", "faithfulness", "context_precision", "context_recall")
SCHEMA = scores_schema(METRICS, [TENANT])
DEFAULTS = Settings()
UNUSED_URL = "http://127.0.0.1:1/hook"


def settings_with(*rules, segments=(), judge=None, **alerts):
    alerts = {"webhook": UNUSED_URL, "prefect_events": False} | alerts
    listed = {} if segments is None else {"segments": list(segments)}
    return Settings(**listed, judge=judge or {}, alerts={"rules": list(rules) or None, **alerts})


def traces(scores, hour=0, hours=1, metric="faithfulness", settings=None, **columns):
    """Rows of `scores`, spread evenly over some hours. A column is a list, or one value for all."""
    rows = []
    for number, score in enumerate(scores):
        row = {
            "trace_id": f"t{hour}-{number}",
            "trace_key": f"key{hour}-{number}",
            "has_text": True,
            "timestamp": START + HOUR * (hour + hours * number / len(scores)),
            metric: None if score is None else float(score),
        }
        for name, values in columns.items():
            value = values[number] if isinstance(values, list | np.ndarray) else values
            row[TENANT if name == "tenant" else name] = value
        row["segments"] = {n: row[n] for n in row if n == "model" or n.startswith("metadata.")}
        for name in {*METRICS, metric} & set(row):
            judge = judges_of(name, settings or DEFAULTS)[0]
            status = "skipped" if row[name] is None else "scored"
            row = {f"{name}_variant": name, f"{name}_judge": judge, f"{name}_status": status} | row
        rows.append(row)
    return rows


def flips(rng, mean, count):
    return (rng.random(count) < mean).astype(float)


class HeldTables(Tables):
    """`scores` in memory, since a Delta commit for each simulated hour would take minutes."""

    def __init__(self, metrics=METRICS):
        super().__init__("/quality/support-bot")
        self.columns = scores_schema(metrics, [TENANT])
        self.pieces = []
        self.batches = 0
        self.others = {}

    def add(self, rows):
        self.batches += 1
        new = pa.Table.from_pylist([row | {"batch": self.batches} for row in rows], self.columns)
        self.pieces = self.joined([*self.pieces, new])

    def joined(self, pieces):
        return [pa.concat_tables(pieces).combine_chunks()]

    def scan(self, name, columns=None, where=None):
        return iter(self.read(name, columns, where).to_batches())

    def _dataset(self, name):
        if name != "scores":
            return ds.dataset(pa.Table.from_pylist(self.others.get(name, []), SCHEMAS[name]))
        return ds.dataset(self.pieces or self.columns.empty_table())

    def schema(self, name):
        return self.columns

    def greatest(self, name, column):
        return pc.max(self.read(name, [column])[column]).as_py()


class Monitor:
    def __init__(self, settings, tables=None):
        self.settings = settings
        self.tables = tables or HeldTables()
        self.state = {}
        self.now = START
        self.rows = []
        self.active = []

    def review(self, rows=(), after=HOUR, **facts):
        if rows:
            self.tables.add(rows)
        self.now = max([self.now + after, *(row["timestamp"] for row in rows)])
        usual = {"read": len(rows), "scored": len(rows), "newest_arrival": self.now}
        result = review(self.state, self.tables, RunFacts(**usual | facts), self.settings, self.now)
        self.state = json.loads(json.dumps(result.state, allow_nan=False))
        self.rows += result.changes
        self.active = result.active

    def run(self, rows=(), after=HOUR, **facts):
        """Review new rows, and return the messages that are due."""
        self.review(rows, after, **facts)
        letters = self.state.get("outbox", [])
        self.state = mark_delivered(self.state, [letter["id"] for letter in letters])
        return [letter["message"] for letter in letters]

    def states(self):
        return {(a["rule"], a.get("segment_value")): a["state"] for a in self.alerts()}

    def alerts(self):
        return list(self.state.get("active", {}).values())

    def last_states_in_table(self):
        return {row["alert_id"]: row["state"] for row in self.rows}


def statuses(messages):
    return [message["status"] for message in messages]


def planted_regression(rng, *, per_hour=50, shares=(0.4, 0.3, 0.2, 0.1), to=0.35, hours=(34, 14)):
    """Hours of traces in which one tenant falls from 0.95, and that tenant's name."""
    culprit = f"tenant-{rng.integers(len(shares))}"
    by_hour = []
    for hour in range(sum(hours)):
        tenants = [f"tenant-{n}" for n in rng.choice(len(shares), per_hour, p=shares)]
        means = [to if hour >= hours[0] and tenant == culprit else 0.95 for tenant in tenants]
        claims = rng.integers(1, 5, per_hour)
        models = rng.choice(["small", "large"], per_hour).tolist()
        scores = rng.binomial(claims, means) / claims
        by_hour.append(traces(scores, hour=hour, tenant=tenants, model=models))
    return by_hour, culprit


def named_segment(message):
    """The segment value that the head of a message points to."""
    alert = message["alerts"][0]
    return alert["segment_value"] or alert["diagnosis"]["segment_value"]
