"""What is stored under `retention_days`, `keep_text = false` and `redact`."""

import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import ragvigil
from ragvigil.flows.order import run_without_prefect
from ragvigil.pipeline.spec import RunSpec
from ragvigil.settings import load_settings
from tests.support.commands import GOOD, age, cli, delta_table, record, rows, run, write_records
from tests.support.markers import files_with, marked, places_with, sent, waiting_span
from tests.support.spans import retrieval_span, root_span
from tests.support.stand_in import error

ADDRESS = "aardvark@example.org"
NO_TEXT, REDACT = "keep_text = false", "redact = true"
EARLIER = time.time() - 600  # A trace that has only just ended would wait for more spans.


def write_everything(marker):
    """Traces that are published, quarantined, left pending and left waiting for a span."""
    ids = {"user_id": marker, "context_ids": [f"crm/{marker}", "b"]}
    traces = [marked(n, marker, session_id=f"{marker}/{n}", **ids) for n in range(30)]
    pending = marked(30, marker, response=f"Later, {marker} said.", **ids)
    bad = [marked(31, marker, response="", **ids), json.dumps(marked(32, marker, **ids))[:-1]]
    write_records("traces/a.jsonl", [*traces, pending, *bad])
    write_records("traces/spans.jsonl", [waiting_span(f"{GOOD} Ask {marker}", EARLIER, marker)])


def fail_on_later(request):
    return error(500) if "Later, " in request.prompt else None


@pytest.mark.parametrize("privacy", [NO_TEXT, REDACT])
def test_no_marker_is_stored_and_waiting_traces_are_read_again(
    monitor, judge, hook, langfuse, privacy
):
    monitor(privacy=privacy)
    write_everything(ADDRESS)
    judge.intercept, hook.is_down = fail_on_later, True

    first = run()
    assert (first["scored"], first["pending"], first["quarantined"]) == (30, 2, 2)
    assert files_with("aardvark") == []

    judge.intercept, hook.is_down = lambda request: None, False
    write_records("traces/root.jsonl", [root_span("When does it open?", GOOD, EARLIER)])
    second = run()
    assert (second["scored"], second["pending"], second["quarantined"]) == (2, 0, 0)
    assert files_with("aardvark") == []
    scores = {row["trace_id"]: row["faithfulness"] for row in rows("out", "scores")}
    assert scores["ab" * 16] == 1, "its context came from the source again"
    assert [message["status"] for message in hook.messages] == ["firing"]
    assert "aardvark" not in sent(hook)
    assert len(langfuse.scores) == 32
    assert "aardvark" not in str(langfuse.scores)
    assert ("EMAIL_101" in str(langfuse.scores)) == (privacy == REDACT)
    assert ("aardvark" in sent(judge)) == (privacy == NO_TEXT)

    if privacy == NO_TEXT:
        assert files_with("depot") == []
        assert places_with("judge/") == {"judge"}
        assert [path.name for path in Path("out/judge").iterdir()] == ["spend"]
    else:
        assert "dashboard.html" in places_with("EMAIL_101")
        assert "32 trace(s)" in cli("forget", "--user", ADDRESS, "--yes").stdout
        assert files_with("EMAIL_101") == []


def test_a_waiting_trace_that_leaves_the_source_is_quarantined(monitor, judge):
    monitor(privacy=NO_TEXT)
    write_records("traces/a.jsonl", [record(0, "Later, perhaps."), record(1)])
    write_records("traces/spans.jsonl", [retrieval_span(GOOD, EARLIER)])
    judge.intercept = fail_on_later
    run()
    Path("traces/spans.jsonl").unlink()
    write_records("traces/a.jsonl", [record(1), record(2), record(3)])
    write_records("traces/root.jsonl", [root_span("When does it open?", GOOD, EARLIER)])

    summary = run()

    assert (summary["scored"], summary["quarantined"], summary["pending"]) == (2, 2, 0)
    assert all("no longer holds it" in row["reason"] for row in rows("out", "quarantine"))


def test_pending_traces_of_every_kind_are_found_again(monitor, judge):
    monitor(privacy=NO_TEXT)
    later = "Later, perhaps."
    timed, anonymous = record(0, later, timestamp="2026-01-05"), record(1, later, trace_id=None)
    write_records("traces/a.jsonl", [timed, anonymous, anonymous, record(2)])
    write_records("traces/b.jsonl", [retrieval_span(GOOD, EARLIER)])
    write_records("traces/c.jsonl", [root_span("When does it open?", later, EARLIER)])
    age("traces/a.jsonl", days=2)
    judge.intercept = fail_on_later
    assert run()["pending"] == 4

    judge.intercept = lambda request: None
    write_records("traces/a.jsonl", [timed, anonymous, anonymous, record(2), record(3)])
    summary = run()

    assert (summary["scored"], summary["duplicates"], summary["quarantined"]) == (5, 4, 0)


def test_what_needs_text_says_why_it_cannot_and_old_text_goes_on_request(monitor):
    write_records("traces/a.jsonl", [marked(0, "Aardvark", user_id="aardvark")])
    run()
    monitor(privacy=NO_TEXT)
    write_records("traces/b.jsonl", [marked(n, "Zebra") for n in range(1, 9)])
    run()
    assert "scores" in places_with("Aardvark")

    assert cli("forget", "--all", "--yes").exit_code == 0

    assert files_with("Aardvark") == files_with("Zebra") == []
    for command in ("worst", "worst --jsonl", "worst --sheet a.csv", "show t1", "why"):
        assert "keep_text" in cli(*command.split()).output, command
    assert "keep_text" in run(command="rescore")["notes"][0]
    assert json.loads(cli("compare", "out", "out", "--json").stdout)["paired"] == 2
    monitor('segments = ["user_id"]', NO_TEXT)
    assert "out of `segments`" in cli("run").stderr


def test_retention_reaches_user_ids_unsent_messages_and_waiting_traces(monitor, judge, hook):
    monitor("retention_days = 2\nspan_wait_minutes = 40000")
    write_everything("Aardvark")
    for name in ("a", "spans"):  # Sessions and documents keep their ids.
        path = Path(f"traces/{name}.jsonl")
        path.write_text(path.read_text().replace("Aardvark/", "chat/").replace("crm/Aardvark", "a"))
    judge.intercept, hook.is_down = fail_on_later, True
    run()
    assert places_with("Aardvark") >= {"scores", "quarantine", "judge", "_staging"}

    def run_in(days):
        later = datetime.now(UTC) + timedelta(days=days)
        return run_without_prefect(RunSpec(load_settings(), clock=lambda: later))

    assert run_in(days=4).counts.pending == 2
    assert files_with("Aardvark") == []

    judge.intercept, hook.is_down = lambda request: None, False
    assert run_in(days=4).counts.scored == 1
    assert files_with("Aardvark") == []
    assert "Worst traces" in sent(hook)
    assert "Aardvark" not in sent(hook)


def test_a_user_id_that_outlasted_its_text_goes_only_on_request(monitor):
    monitor('segments = ["user_id"]')
    old = {"timestamp": "2025-01-01T00:00:00Z"}
    write_records("traces/a.jsonl", [record(n, user_id=f"user{n}", **old) for n in range(2)])
    run()
    delta_table("out", "scores").update({"has_text": "false"}, predicate="trace_id = 't0'")
    monitor('segments = ["user_id"]\nretention_days = 30')

    run()
    assert ("scores" in places_with("user0"), "scores" in places_with("user1")) == (True, False)

    assert "1 trace(s)" in cli("forget", "--before", "2025-06-01", "--yes").stdout
    assert "scores" not in places_with("user0")


def test_redaction_does_not_change_what_is_a_duplicate(monitor):
    alike = [record(0, f"Write to {name}@example.org.") for name in ("ana", "bo")]
    traces = [*alike, *(trace | {"trace_id": None} for trace in alike)]
    write_records("traces/a.jsonl", [*traces, f"{ADDRESS} is no record"])
    run("--output", "plain")
    monitor(privacy=REDACT)

    assert run()["scored"] == 4
    for table, key in (("scores", "trace_key"), ("quarantine", "key")):
        assert {r[key] for r in rows("out", table)} == {r[key] for r in rows("plain", table)}
    write_records("traces/copy.jsonl", traces)
    assert run()["duplicates"] == run("--output", "plain")["duplicates"] == 4


def test_the_judge_gets_redacted_text_from_every_command(monitor, judge):
    write_records("traces/a.jsonl", [marked(0, ADDRESS)])
    run()
    judge.requests.clear()
    monitor('criteria = {polite = "The answer is polite."}', f'{REDACT}\npatterns = ["de+pot"]')

    run(command="rescore")
    assert cli("score", input=json.dumps(marked(1, ADDRESS))).exit_code == 0
    ragvigil.evaluate([marked(2, ADDRESS)], **load_settings().model_dump(exclude_unset=True))

    assert "EMAIL_101" in sent(judge)
    assert [word for word in ("aardvark", "depot") if word in sent(judge)] == []
    assert files_with("de+pot") == []
