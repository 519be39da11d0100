"""Every figure on the page and in `/metrics` equals the tables', whatever the runs went through.

The histories are seeded: real runs, of which some are killed, over files that grow and hold bad
rows, copies and records that are not RAG. The scores are a stand-in's, with several variants and
reasons for skipping.
"""

import random
import re
import shutil
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from functools import partial
from statistics import fmean
from types import SimpleNamespace
from urllib.parse import parse_qsl

import httpx
import pytest
from playwright.sync_api import expect

from ragvigil import tasks
from ragvigil.flows.order import score_new_traces
from ragvigil.pipeline import selection, steps
from ragvigil.pipeline.spec import RunSpec
from ragvigil.pipeline.workers import Workers
from ragvigil.settings import Settings
from tests.dashboard.stores import HOUR, NOW, Store, judgement, run, scored, scrape, served
from tests.support.commands import record, rows, write_records

METRICS = ["faithfulness", "context_precision"]
TENANTS = ["harbour", "meadow"]
LOG = {"resourceLogs": []}


class Killed(BaseException):
    pass


class StandInScores(Workers):
    batches_to_live = None

    def score(self, plans):
        if self.batches_to_live == 0:
            raise Killed
        self.batches_to_live = self.batches_to_live and self.batches_to_live - 1
        return [[self._judge(plan.trace, metric) for metric in METRICS] for plan in plans]

    def _judge(self, trace, metric):
        chance = random.Random(trace.trace_id + metric)
        if chance.random() < 0.3 or trace.trace_id == "toldest":
            return judgement(None, metric, status="skipped", reason=f"Why {chance.randrange(5)}.")
        variant = metric if metric == "faithfulness" else chance.choice(["plain", "ranked"])
        return judgement(chance.choice([0, 0.25, 1, 1]), metric, variant=variant)


def new_records(chance, now):
    for _ in range(chance.randrange(25, 35)):
        time = now - chance.random() * chance.choice([20, 20, 150, 900]) * HOUR
        fields = {"timestamp": time.isoformat(), "metadata": {"tenant": chance.choice(TENANTS)}}
        yield record(chance.getrandbits(40), **fields, feedback=chance.choice([True, False, None]))
    yield from (record(chance.getrandbits(40), answer="") for _ in range(chance.randrange(1, 4)))
    yield from [LOG] * chance.randrange(1, 4)
    yield from (indexing_job(chance) for _ in range(chance.randrange(1, 4)))


def indexing_job(chance):
    ids = {"traceId": f"{chance.getrandbits(128):032x}", "spanId": f"{chance.getrandbits(64):016x}"}
    times = {"startTimeUnixNano": str(10**18), "endTimeUnixNano": str(10**18 + 1)}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [ids | times | {"name": "index"}]}]}]}


def outcomes_of(files, scores):
    """Counted in the source, so that the tables are held to it too."""
    published = {row["trace_id"] for row in scores}
    good = [[r["trace_id"] for r in records if r.get("response")] for records in files.values()]
    return {
        "scored": len(published),
        "quarantined": sum(r.get("response") == "" for records in files.values() for r in records),
        "ignored": sum("trace_id" not in r for records in files.values() for r in records),
        "sampled_out": sum(len(set(ids) - published) for ids in good),
        "duplicates": sum(name in published for ids in good for name in ids) - len(published),
    }


@pytest.fixture(scope="module", params=range(2))
def history(request, tmp_path_factory):
    chance, folder = random.Random(request.param), tmp_path_factory.mktemp("history")
    output = str(folder / "out")
    settings = Settings(
        source=str(folder / "traces"), output=output, metrics=METRICS, batch_size=16, sample=0.8
    )
    files = {"a": [record("oldest", timestamp="2025-01-01T00:00:00Z")], "b": []}
    events = [*chance.sample(["killed", "whole", "cache deleted"], 3), "whole"]
    for step, event in enumerate(events):
        now, name = NOW - (len(events) - 1 - step) * 40 * HOUR, chance.choice("aab")
        new = list(new_records(chance, now))
        new += chance.sample([r for r in (*files["a"], *new) if r.get("response")], 4)
        files[name] += chance.sample(new, len(new))
        write_records(folder / f"traces/{name}.jsonl", files[name])
        if event == "cache deleted":
            shutil.rmtree(f"{output}/_dashboard", ignore_errors=True)
        workers = StandInScores(settings)
        workers.batches_to_live = 1 if event == "killed" else None
        with pytest.MonkeyPatch.context() as patch, tasks.without_prefect(), suppress(Killed):
            patch.setattr(steps, "validate", partial(selection.keep_valid, quick=True))
            score_new_traces(RunSpec(settings, clock=lambda now=now: now), workers)
    tables = {name: rows(output, name) for name in ("scores", "judgements", "quarantine", "runs")}
    assert len(tables["runs"]) == len(events) - 1
    return SimpleNamespace(output=output, outcomes=outcomes_of(files, tables["scores"]), **tables)


def by_series(scores):
    found = defaultdict(list)
    for row in scores:
        for metric in METRICS:
            if row[metric] is not None:
                found[metric, row[f"{metric}_variant"]].append(row[metric])
        if row["feedback_thumb"] is not None:
            found["feedback", ""].append(float(row["feedback_thumb"]))
    return found


def test_the_metrics_equal_the_tables(history):
    with served(history.output) as url, httpx.Client(trust_env=False) as client:
        values = scrape(client, url)

    in_tables = Counter(scored=len(history.scores), quarantined=len(history.quarantine))
    for row in rows(history.output, "left_out"):
        in_tables[row["reason"]] += row["records"]
    assert in_tables == history.outcomes
    for outcome, count in in_tables.items():
        assert values("traces_total", outcome=outcome) == [count]
    for metric in METRICS:
        skipped = sum(row[metric] is None for row in history.scores)
        assert values("unscored_total", metric=metric) == [skipped]
    for (metric, variant), scores in by_series(history.scores).items():
        assert values("scores_total", metric=metric, variant=variant) == [len(scores)]

    newest = max(row["timestamp"] for row in history.scores)
    start = newest.replace(minute=0, second=0, microsecond=0) - 23 * HOUR
    for tenant in ["", *TENANTS]:
        day = [row for row in history.scores if row["timestamp"] >= start and is_of(row, tenant)]
        for (metric, variant), scores in by_series(day).items():
            labels = {"metric": metric, "variant": variant, "segment_value": tenant}
            assert values("score_mean", **labels) == [pytest.approx(fmean(scores))]
            assert values("score_traces", **labels) == [len(scores)]
        share = fmean(score < 1 for score in by_series(day)["faithfulness", "faithfulness"])
        assert values("flagged_ratio", segment_value=tenant) == [pytest.approx(share, abs=1e-6)]


def is_of(row, tenant):
    return not tenant or ("metadata.tenant", tenant) in row["segments"]


def test_the_page_equals_the_tables_in_each_period(history, visit):
    page = visit(history)
    for period in ("24 hours", "7 days", "30 days", "All"):
        page.get_by_role("button", name=period, exact=True).click()
        expect(page.get_by_role("button", name=period, pressed=True)).to_be_visible()
        link = dict(parse_qsl(page.locator("#dates").get_attribute("href")[1:]))
        start = datetime.fromisoformat(link["since"])
        scores = [row for row in history.scores if row["timestamp"] >= start]

        assert counts_in(page, ".points summary") == counts_of(scores)
        for tenant in TENANTS:
            shown = counts_in(page, f'.segment tr:has-text("{tenant}") .range small')
            assert shown == counts_of([row for row in scores if is_of(row, tenant)])
        for metric in METRICS:
            coverage = page.locator(".coverage", has_text=metric.replace("_", " "))
            count = sum(row[metric] is not None for row in scores)
            assert f"{count} of {len(scores)} (" in coverage.text_content()
            unscored = Counter(
                row["reason"]
                for row in history.judgements
                if row["metric"] == metric and row["reason"] and row["timestamp"] >= start
            )
            reasons = {f"{reason}{count}" for reason, count in unscored.items()}
            assert set(coverage.locator("li").all_text_contents()) == reasons

    counts = history.outcomes
    assert len(scores) == counts["scored"]
    intake = page.locator("#intake")
    records = sum(counts.values()) - counts["duplicates"]
    expect(intake).to_contain_text(f"{len(scores)} of {records} (")
    expect(intake).to_contain_text(
        "Scored{scored}Quarantined{quarantined}Not RAG{ignored}Sampled out{sampled_out}"
        "Pending now0Duplicates{duplicates}Objects".format(**counts)
    )


def counts_in(page, selector):
    texts = page.locator(selector).all_text_contents()
    return sorted(int(re.search(r"\d+", text)[0]) for text in texts)


def counts_of(scores):
    """One for each series. Faithfulness has a second chart, of the flagged share."""
    series = by_series(scores)
    return sorted(map(len, [*series.values(), series["faithfulness", "faithfulness"]]))


def test_runs_from_before_the_left_out_table_keep_their_counts(tmp_path):
    runs = [run(ignored=5), run(ignored=100, left_out=0)]
    store = Store(tmp_path).add([scored(1.0)], runs=runs)
    store.publish()
    with served(store.output) as url, httpx.Client(trust_env=False) as client:
        assert scrape(client, url)("traces_total", outcome="ignored") == [5]
