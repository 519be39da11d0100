"""Paying once, and within the cap."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ragvigil.catalogue import RAG_METRICS
from ragvigil.errors import RunError, UsageError
from ragvigil.judgement import Pending
from ragvigil.judges.llm import budget
from ragvigil.judges.llm.reply_store import ReplyStore, forget_replies, forget_replies_of
from ragvigil.metrics import Scorer
from ragvigil.store.files import locate
from ragvigil.trace import Message
from tests.scoring import distinct_traces, score_all, settings_for
from tests.support import ROOT, make_trace
from tests.support.servers import wait_until
from tests.support.stand_in import completion

CAP = 30_000


@pytest.fixture(params=["folder", "s3"])
def output(request, tmp_path):
    return str(tmp_path) if request.param == "folder" else f"{request.getfixturevalue('s3')}/out"


def waiting(results):
    return [result for result in results if isinstance(result, Pending)]


def test_a_stored_reply_is_not_bought_again(server, output):
    settings, traces = settings_for(server), distinct_traces(2)
    first = score_all(settings, traces, output)
    bought = len(server.requests)
    with Scorer(settings, output) as scorer:
        assert scorer.estimate(traces).requests == 0
        assert scorer.score(traces) == first
    assert len(server.requests) == bought
    assert (scorer.usage.requests, scorer.usage.cached_replies) == (0, bought)


@pytest.mark.parametrize("change", [{"model": "other"}, {"parameters": {"seed": 1}}])
def test_another_model_or_setting_is_asked_anew(server, tmp_path, change):
    for judge in ({}, change):
        score_all(settings_for(server, ["faithfulness"], **judge), [make_trace()], str(tmp_path))
    assert len(server.requests) == 4


def test_identical_traces_are_judged_once(server):
    results = score_all(settings_for(server), [make_trace(trace_id=str(n)) for n in range(80)])
    assert all(result == results[0] for result in results)
    assert len(server.chat_requests) == 5


def test_only_checked_replies_are_kept_and_damaged_ones_are_bought_again(server, tmp_path):
    settings = settings_for(server, ["faithfulness"])
    server.intercept = lambda request: {"statements": []} if request.kind == "verdicts" else None
    score_all(settings, [make_trace()], str(tmp_path))
    (stored,) = tmp_path.rglob("*.json")
    assert json.loads(stored.read_text()) == [{"statements": [make_trace().response]}]

    server.intercept = lambda request: None
    for damage in ('[{"statem', '{"statements": 3}', "7"):
        stored.write_text(damage)
        assert score_all(settings, [make_trace()], str(tmp_path))[0][0].score == 1


def test_a_killed_run_keeps_its_replies_and_its_spend(server, tmp_path):
    settings = settings_for(server, ["context_precision"], max_workers=2, daily_tokens=10**6)
    program = f"""
from ragvigil.settings.judge import ScoringSettings
from tests.scoring import distinct_traces, score_all
settings = ScoringSettings.model_validate_json({settings.model_dump_json()!r})
score_all(settings, distinct_traces(20), {str(tmp_path)!r})
"""
    server.intercept = lambda request: server.hang() if len(server.requests) >= 20 else None
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT) as process:
        try:
            wait_until(
                lambda: len(list(tmp_path.rglob("*.json"))) >= 19 or process.poll(), "replies"
            )
        finally:
            process.send_signal(signal.SIGKILL)
    assert sum(int(file.read_text()) for file in tmp_path.rglob("*.txt")) >= server.tokens

    server.intercept = lambda request: None
    server.recover()
    with Scorer(settings, str(tmp_path)) as scorer:
        scorer.score(distinct_traces(20))
    assert scorer.usage.requests <= 21


def test_an_interrupted_batch_buys_nothing_more(server):
    def interrupt(count):
        raise RunError("Stop.")

    with pytest.raises(RunError), Scorer(settings_for(server, max_workers=1)) as scorer:
        scorer.score(distinct_traces(50), interrupt)
    assert len(server.requests) < 30


def test_an_output_that_cannot_be_written_stops_the_buying(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot use"):
        score_all(settings_for(server, max_workers=2), distinct_traces(50), str(tmp_path / "file"))
    assert len(server.requests) < 20


@pytest.mark.parametrize("prompts", ["ragas", "compact"])
def test_the_estimate_is_near_what_is_spent(server, prompts):
    settings = settings_for(server, prompts=prompts, prompt_price=2, completion_price=10)
    with Scorer(settings) as scorer:
        estimate = scorer.estimate(distinct_traces(5))
        assert not server.requests
        scorer.score(distinct_traces(5))
    spent = scorer.usage
    assert estimate.requests == spent.requests == len(server.requests)
    assert spent.prompt_tokens + spent.completion_tokens == server.tokens
    assert spent.cost == pytest.approx(
        (2 * spent.prompt_tokens + 10 * spent.completion_tokens) / 1e6
    )
    assert estimate.cost == pytest.approx(spent.cost, rel=0.5)


def test_the_cap_holds_across_runs_and_the_rest_waits_for_the_next_day(server, output, monkeypatch):
    settings, traces = settings_for(server, daily_tokens=CAP), distinct_traces(12)
    first = waiting(score_all(settings, traces, output))
    assert {result.cause for result in first} == {"budget"}
    assert "judge.daily_tokens" in first[0].reason
    assert len(first) <= 7, "the tokens go to whole traces"
    assert waiting(score_all(settings, traces, output))
    assert 0.7 * CAP < server.tokens <= CAP

    monkeypatch.setattr(budget, "today", lambda: datetime.now(UTC).date() + timedelta(days=1))
    assert len(waiting(score_all(settings, traces, output))) < len(first)


def test_the_cap_holds_under_overlapping_runs(server, output):
    server.delay = 0.02
    settings = settings_for(server, ["context_precision"], daily_tokens=CAP)
    batches = [distinct_traces(8, start=100 * run) for run in range(4)]
    with ThreadPoolExecutor(4) as runs:
        results = list(runs.map(lambda traces: score_all(settings, traces, output), batches))
    assert any(map(waiting, results))
    assert server.tokens <= CAP
    assert waiting(score_all(settings, distinct_traces(30, start=500), output))
    assert 0.7 * CAP < server.tokens <= CAP


def test_the_cap_holds_when_every_reply_is_as_long_as_allowed(server):
    server.intercept = lambda request: "hmm " * 20_000
    assert waiting(score_all(settings_for(server, daily_tokens=CAP), distinct_traces(5)))
    assert server.tokens <= CAP


@pytest.mark.parametrize("thinking", [1500, 8000])
def test_the_cap_holds_when_thinking_shows_only_in_the_total(server, thinking):
    def think(request):
        response = completion(request, [json.dumps(request.right_reply)])
        response.body["usage"]["total_tokens"] += thinking
        return response

    server.intercept = think
    with Scorer(settings_for(server, ["context_precision"], daily_tokens=2 * CAP)) as scorer:
        assert waiting(scorer.score(distinct_traces(40)))
    assert CAP < server.tokens <= 2 * CAP
    assert scorer.usage.prompt_tokens + scorer.usage.completion_tokens == server.tokens


def test_the_cap_holds_when_a_model_that_thinks_is_not_the_first_to_reply(server):
    def think(request):
        if request.kind == "embedding":
            return None
        response = completion(request, [json.dumps(request.right_reply)])
        response.body["usage"]["total_tokens"] += 8000
        return response

    server.intercept = think
    metrics = ["semantic_similarity", "context_precision"]
    traces = [replace(trace, reference=trace.response) for trace in distinct_traces(10)]
    assert waiting(score_all(settings_for(server, metrics, daily_tokens=2 * CAP), traces))
    assert server.tokens <= 2 * CAP


def test_spend_from_before_the_cap_was_set_counts(server, tmp_path):
    score_all(settings_for(server), distinct_traces(3), str(tmp_path))
    settings = settings_for(server, daily_tokens=server.tokens + 100)
    assert waiting(score_all(settings, distinct_traces(1, start=3), str(tmp_path)))


def test_a_trace_larger_than_the_cap_blocks_no_others(server):
    settings = settings_for(server, ["context_precision"], daily_tokens=CAP)
    huge = make_trace(retrieved_contexts=["Bay one is shut. " * 10_000])
    (deferred,) = waiting(score_all(settings, [huge, make_trace()]))
    assert deferred.cause == "fault"
    assert "judge.daily_tokens" in deferred.reason


def test_forgetting_replies_keeps_newer_ones_and_the_spend_of_today(server, output):
    settings, now = settings_for(server, ["faithfulness"]), datetime.now(UTC)
    forget_replies(output, now)
    score_all(settings, [make_trace()], output)
    forget_replies(output, now - timedelta(hours=1))
    with Scorer(settings, output) as scorer:
        assert scorer.estimate([make_trace()]).requests == 0
        forget_replies(output, now + timedelta(days=2))
        assert scorer.estimate([make_trace()]).requests == 2

    fs, folder = locate(budget.spend_folder(output))
    assert [int(fs.cat_file(path)) for path in fs.find(folder)] == [server.tokens]


def test_the_replies_of_one_trace_can_be_forgotten(server, output):
    settings = settings_for(server)
    private = make_trace(trace_id="a", response="The depot opens at seven for Zebedee.")
    twin, other = replace(private, trace_id="b"), make_trace(trace_id="c")
    score_all(settings, [private, other], output)
    score_all(settings, [twin], output)

    def stored():
        fs, folder = locate(output)
        return b"".join(fs.cat_file(path) for path in fs.find(folder))

    assert b"Zebedee" in stored()
    forget_replies_of(output, [twin.key])
    assert b"Zebedee" not in stored()
    with Scorer(settings, output) as scorer:
        assert scorer.estimate([other]).requests == 0


@pytest.mark.parametrize("prompts", ["ragas", "compact"])
def test_replies_that_the_first_release_stored_are_used(server, tmp_path, prompts):
    for key, replies in json.loads(
        (ROOT / "tests/scoring/format-1-replies.json").read_text()
    ).items():
        ReplyStore(str(tmp_path)).write(key, replies)
    top = {"criteria": {"tone": "It is polite."}, "conversation_criteria": {"done": "It ends."}}
    settings = settings_for(server, ["goal_accuracy", *RAG_METRICS], top, prompts=prompts)
    history = [Message("user", "Where is the depot?"), Message("assistant", "In Leeds.")]
    traces = [
        make_trace(),
        make_trace(reference="At seven.", history=history, ends_conversation=True),
    ]
    results = score_all(settings, traces, str(tmp_path))
    assert {judgement.status for judgement in results[1]} == {"scored"}
    assert not server.chat_requests
