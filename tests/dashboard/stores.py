"""Stores with known contents, written as a run writes them."""

import random
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import orjson
from prometheus_client.parser import text_string_to_metric_families

from ragvigil.dashboard import publish, serving
from ragvigil.dashboard.files import read
from ragvigil.judgement import Judgement
from ragvigil.judges.evidence import Claim, Claims
from ragvigil.settings import Settings
from ragvigil.store.ledger import Ledger
from ragvigil.store.rows import judgement_rows, score_row
from ragvigil.store.schemas import scores_schema
from ragvigil.store.tables import Tables
from tests.support import make_trace

NOW = datetime(2026, 3, 4, 12, 5, tzinfo=UTC)
HOUR = timedelta(hours=1)
METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]


class Store:
    def __init__(self, output, **settings):
        self.output = str(output)
        self.settings = Settings(**{"segments": ["model"]} | settings)
        self.tables = Tables(self.output)
        metrics = dict.fromkeys([*METRICS, *self.settings.selected_metrics])
        self.ledger = Ledger(self.tables, "run", scores_schema(metrics, self.settings.segments))

    def add(self, judged=(), now=NOW, **rows):
        """Commit pairs of a trace and its judgements, and rows of other tables."""
        self.ledger.commit(
            self.ledger.state,
            now,
            scores=[
                score_row(trace, found, self.settings.passed(found)) for trace, found in judged
            ],
            judgements=[row for trace, found in judged for row in judgement_rows(trace, found)],
            **rows,
        )
        return self

    def publish(self, now=NOW):
        return publish(self.tables, self.settings, now)


def judgement(score, metric="faithfulness", **fields):
    defaults = {"variant": "claims", "judge": "local-1", "status": "scored"}
    return Judgement(metric=metric, score=score, **defaults | fields)


def scored(score, time=NOW, trace_id=None, evidence=None, judge="local-1", **fields):
    trace = make_trace(trace_id=trace_id or f"{score}@{time}", timestamp=time, **fields)
    return trace, [judgement(score, evidence=evidence, judge=judge)]


def good_traffic(count=40, time=NOW, **fields):
    return [scored(1, time, f"good-{n}@{time}", **fields) for n in range(count)]


def claims(*found):
    return asdict(Claims(claims=list(found)))


def run(time=NOW, **fields):
    counts = ["read", "scored", "quarantined", "duplicates", "ignored", "sampled_out", "pending"]
    row = {"started_at": time - timedelta(seconds=42), "finished_at": time, "mode": "scheduled"}
    return row | {"status": "ok"} | dict.fromkeys(counts, 0) | fields


def alert(state, time=NOW, diagnosis=None, **fields):
    row = {
        "time": time,
        "since": time - 2 * HOUR,
        "alert_id": "faithfulness",
        "rule": "faithfulness below 0.85",
        "kind": "below",
        "severity": "warning",
        "metric": "faithfulness",
        "statistic": "mean",
        "variant": "claims",
        "judge": "local-1",
        "state": state,
        "summary": "Faithfulness fell from 0.93 to 0.74 on 212 traces, below its line of 0.85.",
        "diagnosis": diagnosis and orjson.dumps(diagnosis).decode(),
    }
    return row | fields


def incident(row, *related):
    """An entry of `runs.alerts`, from rows of `alerts`."""
    entry = dict.fromkeys(["segment", "segment_value", "line"]) | row
    entry["diagnosis"] = orjson.loads(row["diagnosis"] or "null")
    return entry | {"related": related, "related_ids": [each["alert_id"] for each in related]}


def support_bot(output):
    """Nine days of traffic. In the last twelve hours, one model starts to make things up."""
    rules = [{"metric": "faithfulness", "below": 0.85}]
    rules.append({"metric": "faithfulness", "statistic": "flagged", "above": 0.5})
    store = Store(output, segments=["model", "metadata.tenant"], alerts={"rules": rules})
    chance = random.Random(7)
    judged = [_conversation(chance, n, NOW - n * timedelta(minutes=4)) for n in range(9 * 360)]
    diagnosis = {
        "segment": "model",
        "segment_value": "small",
        "text": "Most of the fall is in model = small. Generation is the likelier cause.",
    }
    return store.add(
        judged,
        alerts=[
            alert("firing", NOW - 100 * HOUR),
            alert("resolved", NOW - 90 * HOUR),
            alert("firing", NOW - 10 * HOUR, diagnosis),
        ],
        quarantine=[{"reason": "The answer is blank. Check `fields.answer_field`."}] * 3,
        runs=[
            run(
                read=3243, scored=3240, quarantined=3, requests=120, prompt_tokens=90_000, cost=1.25
            )
        ],
    )


def _conversation(chance, number, time):
    model = chance.choice(["small", "large"])
    broken = model == "small" and time > NOW - 12 * HOUR
    invents = chance.random() < (0.85 if broken else 0.1)
    true, false = "The depot opens at seven on weekdays.", "Parking is free for customers."
    found = [Claim(text=true, supported=True)]
    if invents:
        found.append(Claim(text=false, supported=False, passage="Parking costs two euros."))
    trace = make_trace(
        trace_id=f"trace-{number}",
        timestamp=time,
        response=" ".join(claim.text for claim in found),
        model=model,
        segments={"model": model, "metadata.tenant": f"tenant-{chance.randrange(8)}"},
    )
    useful = [chance.random() < 0.9, True]
    verdicts = {"contexts": [{"useful": each} for each in useful]}
    return trace, [
        judgement(1 / len(found), evidence=claims(*found)),
        judgement(round(chance.betavariate(9, 2), 6), "answer_relevancy", variant="similarity"),
        judgement(
            1.0 if useful[0] else 0.5, "context_precision", variant="ranked", evidence=verdicts
        ),
        judgement(None, "context_recall", status="skipped", reason="It has no reference."),
    ]


def content(store):
    """The data that the published page holds."""
    html = read(store.output, "dashboard.html")
    return orjson.loads(html.split(b'type="application/json">')[1].split(b"</script>")[0])


def scrape(client, url):
    families = text_string_to_metric_families(client.get(f"{url}/metrics").text)
    samples = [sample for family in families for sample in family.samples]

    def values(name, **labels):
        named = [sample for sample in samples if sample.name == f"ragvigil_{name}"]
        return [sample.value for sample in named if labels.items() <= sample.labels.items()]

    return values


def example_cards(store):
    page = content(store)
    return [page["cards"][example["trace_key"]] for example in page["examples"]]


@contextmanager
def served(output, **dashboard):
    with serving(Settings(dashboard={"port": 0} | dashboard), str(output)) as url:
        yield url
