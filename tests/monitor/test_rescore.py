"""`ragvigil rescore`. The LLM judge is a stand-in."""

import pytest

from tests.support.commands import BAD, GOOD, cli, record, rows, run, write_records
from tests.support.stand_in import StandIn, error

FAITHFULNESS = 'metrics = ["faithfulness"]\n'


@pytest.fixture(autouse=True)
def _three_days_scored(configure):
    configure(FAITHFULNESS)
    days = [record(d, f"{GOOD} Day {d}.", timestamp=f"2026-03-0{d}T12:00Z") for d in (1, 2, 3)]
    write_records("traces/a.jsonl", days)
    run()


@pytest.fixture
def judge(configure, hook):
    with StandIn() as judge:
        server = f'model = "stand-in"\nbase_url = "{judge.base_url}"\nmax_retries = 0'
        configure(f'{FAITHFULNESS}alerts.webhook = "{hook.url}"\n[judge]\n{server}')
        yield judge


def rescore(*arguments, **options):
    return run(*arguments, command="rescore", **options)


def test_a_new_judge_scores_the_period_once_and_the_first_scores_stay(judge):
    scores = rows("out", "scores")
    assert rescore("--since", "2026-03-02", "--until", "2026-03-03")["scored"] == 1
    summary = rescore()
    assert (summary["scored"], summary["duplicates"]) == (2, 1)
    requests = len(judge.requests)

    assert (rescore()["scored"], len(judge.requests)) == (0, requests)
    assert rows("out", "scores") == scores
    assert len({(row["trace_id"], row["judge"]) for row in rows("out", "judgements")}) == 6
    assert (
        sum(row["requests"] for row in rows("out", "runs") if row["mode"] == "rescore") == requests
    )


def test_an_outage_fails_it_wakes_nobody_and_a_rerun_carries_on(judge, hook):
    judge.go_away()
    assert "rescore` again" in rescore(exit_code=3)["error"]
    judge.come_back()
    judge.intercept = lambda request: error(500) if "Day 2" in request.prompt else None
    assert rescore()["pending"] == 1
    judge.intercept = lambda request: None
    assert rescore()["scored"] == 1
    assert hook.messages == []


def test_it_adds_a_new_metric_once_a_golden_set_gives_it_a_reference(configure):
    metrics = 'metrics = ["faithfulness", "context_recall"]\n'
    configure(metrics)
    assert rescore()["metrics"] == []
    write_records("golden.jsonl", [{"question": record(0)["user_input"], "reference": BAD}])
    configure(f'{metrics}golden = "golden.jsonl"')

    assert [(row["metric"], row["count"]) for row in rescore()["metrics"]] == [
        ("context_recall", 3)
    ]


def test_it_needs_no_source_and_says_what_retention_has_removed(configure, tmp_path):
    configure(f"{FAITHFULNESS}retention_days = 1")
    run()
    (tmp_path / "ragvigil.toml").unlink()
    assert "3 traces cannot be scored: their text" in rescore("--output", "out")["notes"][0]

    mistyped = cli("rescore", "--output", "other", "--no-prefect")
    assert (mistyped.exit_code, "holds no tables" in mistyped.stderr) == (2, True)
    assert not (tmp_path / "other").exists()


def test_a_new_fallback_model_scores_what_the_local_judge_passed_over_once(configure):
    finnish = "Varikko avataan arkisin kello seitsemältä, ja vierailijat saavat ilmaista keittoa."
    write_records("traces/b.jsonl", [record(4, finnish, retrieved_contexts=[finnish])])
    run()
    assert rescore()["scored"] == 0

    with StandIn() as judge:
        server = f'fallback_model = "stand-in"\nbase_url = "{judge.base_url}"'
        configure(f"{FAITHFULNESS}[judge]\n{server}")
        summary, again = rescore(), rescore()

    assert (summary["scored"], summary["duplicates"]) == (1, 3)
    assert (again["duplicates"], again["metrics"]) == (4, [])


def test_the_local_judge_scores_what_its_fallback_model_scored_as_the_judge(configure, judge):
    write_records("traces/b.jsonl", [record(4)])
    run()
    configure(f'{FAITHFULNESS}[judge]\nfallback_model = "stand-in"\nbase_url = "{judge.base_url}"')

    assert rescore()["scored"] == 1
