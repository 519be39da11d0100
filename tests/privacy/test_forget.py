"""`ragvigil forget`. Aardvark is the text of the person who is forgotten, and Zebra others'."""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
from deltalake import write_deltalake
from deltalake.exceptions import CommitFailedError

from ragvigil import dashboard
from ragvigil.alerts.wording import inert
from ragvigil.errors import RunError
from ragvigil.pipeline import forgetting
from ragvigil.pipeline.workers import Workers
from ragvigil.store import erasing
from ragvigil.store.ledger import Ledger
from ragvigil.store.tables import FilesReplaced, Tables
from tests.dashboard.stores import served
from tests.support import ROOT
from tests.support.commands import GOOD, cli, delta_table, record, rows, run, write_records
from tests.support.markers import files_with, marked, places_with, sent, waiting_span
from tests.support.spans import root_span
from tests.support.stand_in import error
from tests.test_docs import label_sheet

ANA = "ana@example.org"
IN_2021 = datetime(2021, 1, 1, tzinfo=UTC)


def hers(number, **fields):
    return marked(number, f"Aardvark{number}", user_id=ANA, session_id="chat-of-ana") | fields


def his(number, **fields):
    return marked(number, f"Zebra{number}", user_id="bo", session_id=f"chat-{number}") | fields


def forget(*args):
    result = cli("forget", *(args or ("--user", ANA)), "--yes")
    assert result.exit_code == 0, result.stderr
    return result.stdout


def scores():
    return {row["trace_id"]: row["faithfulness"] for row in rows("out", "scores")}


def assert_forgotten(output="out"):
    for marker in ("Aardvark", ANA, inert(ANA), "chat-of-ana"):
        assert files_with(marker, output) == []


def test_a_user_leaves_the_search_and_the_scores_that_wait_for_a_tool(monitor, langfuse):
    write_records("traces/a.jsonl", [hers(0), his(1)])
    langfuse.status = lambda body: 503
    run()
    with served("out") as url, httpx.Client(base_url=f"{url}/api", timeout=60) as api:

        def found(text):
            reply = api.get("search", params={"text": text, "contexts": "yes"})
            return [trace["trace_id"] for trace in reply.json()["traces"]]

        assert found("Aardvark") == ["t0"]
        forget()
        assert (found("Aardvark"), found("Zebra")) == ([], ["t1"])
        for path in ("search", "trace?id=t0", "why"):
            assert "aardvark" not in api.get(path).raise_for_status().text.lower()

    langfuse.status = lambda body: 202
    run()
    assert "Zebra1" in str(langfuse.scores)
    assert "Aardvark" not in str(langfuse.scores)
    assert_forgotten()


def test_a_user_leaves_every_file_and_never_comes_back(monitor, judge, hook):
    monitor('segments = ["user_id", "metadata.contact"]')
    contact = {"metadata": {"contact": "aardvark.home@example.org"}}
    bad_records = [hers(90, response=""), json.dumps(hers(91))[:-1], his(92, response="")]
    traces = [hers(n, session_id=f"chat-of-ana-{n}", **contact) for n in range(30)]
    traces += [hers(30, user_id=None), his(31), hers(32)]
    write_records("traces/a.jsonl", [*traces, *bad_records])
    write_records("traces/spans.jsonl", [waiting_span("Aardvarks wait.", time.time() - 600, ANA)])
    judge.intercept = lambda request: error(500) if "Aardvark32" in request.prompt else None
    hook.is_down = True
    assert run()["pending"] == 2
    cli("worst", "--sheet", "sheet.csv", "--segment", f"user_id={ANA}")
    label_sheet(Path("sheet.csv"))
    assert cli("calibrate", "sheet.csv").exit_code == 0
    before, a_crashed_write = scores(), next(Path("out/scores").glob("*.parquet"))
    shutil.copy(a_crashed_write, "out/scores/part-00000-crashed.parquet")
    shutil.copy("out/dashboard.html", f"out/.dashboard.html.{'a' * 32}")
    assert places_with("Aardvark") >= {
        *("scores", "judgements", "quarantine", "judge", "_staging", "dashboard.html"),
        *("_dashboard", "alerts", "runs"),
    }
    assert places_with(ANA) >= {"labels", "scores"}

    said = forget()

    assert "31 trace(s)" in said
    assert "2 quarantined" in said
    assert "quotation(s)" in said
    assert "2 trace(s) that wait" in said
    assert_forgotten()
    assert scores() == before
    assert places_with("Zebra") >= {"scores", "judgements", "quarantine", "judge", "dashboard.html"}

    judge.requests.clear()
    hook.is_down = False
    write_records("traces/a.jsonl", [*traces, *bad_records, hers(33), his(34)])
    write_records("traces/copy.jsonl", [*traces, *bad_records, hers(35, user_id=None)])
    write_records("traces/root.jsonl", [root_span("Aardvarks ask.", GOOD, time.time() - 600)])
    assert run()["scored"] == 1
    run("--since", "2020-01-01", command="backfill")
    monitor('segments = ["user_id"]\ncriteria = {polite = "The answer is polite."}')
    assert run(command="rescore")["scored"] == 2
    assert_forgotten()
    assert hook.messages, "the unsent alert is still sent"
    assert "Aardvark" not in sent(judge, hook)
    assert "example" not in sent(judge, hook)


def test_it_shows_what_it_will_remove_and_asks(monitor):
    write_records("traces/a.jsonl", [hers(0), his(1, metadata={"userId": "bo2"})])
    run()

    for answer in ("n\n", ""):
        refused = cli("forget", "--session", "chat-of-ana", input=answer)
        assert (refused.exit_code, "1 trace(s)" in refused.stdout) == (2, True)
    for wrong in ([], ["--user", " "], ["--user", "a", "--user", "b"], ["--all", "--trace", "t0"]):
        assert "Give one of" in cli("forget", *wrong).stderr
    assert "No stored trace" in forget("--user", "an")
    assert "scores" in places_with("Aardvark")

    assert cli("forget", "--session", "chat-of-ana", input="y\n").exit_code == 0
    assert_forgotten()
    assert "1 trace(s)" in forget("--user", "bo2")


def test_a_session_that_users_share_is_not_forgotten_with_one_of_them(monitor):
    shared = {"session_id": "default"}
    write_records("traces/a.jsonl", [hers(0, **shared), his(1, **shared)])
    run()
    forget()
    write_records("traces/b.jsonl", [his(2, user_id=None, **shared)])

    assert run()["scored"] == 1
    assert [row["has_text"] for row in rows("out", "scores")].count(True) == 2


def test_users_whom_metadata_names_share_a_session_too(monitor):
    def at_kiosk(trace, user):
        return trace | {"session_id": "kiosk", "user_id": None, "metadata": {"user_id": user}}

    names_nobody = hers(3, user_id=None, metadata={"user": ""})
    traces = [at_kiosk(hers(0), ANA), at_kiosk(his(1), "bo"), hers(2), names_nobody]
    write_records("traces/a.jsonl", [*traces, at_kiosk(his(4), None)])
    run()

    forget()

    assert {row["trace_id"] for row in rows("out", "scores") if row["has_text"]} == {"t1", "t4"}


def test_ids_in_redacted_metadata_are_recognised(monitor, judge):
    monitor(privacy="redact = true")
    phone = "+1 415 555 0132"
    named = [{"email": ANA}, {"user": ANA}, {"thread_id": phone}, {"user_id": ANA}]
    traces = [marked(n, f"Aardvark{n}", metadata=ids) for n, ids in enumerate(named)]
    write_records("traces/a.jsonl", [*traces, his(4, metadata={"email": "bo@example.org"})])
    judge.intercept = lambda request: error(500) if "Aardvark3" in request.prompt else None
    assert run()["pending"] == 1
    assert files_with(ANA) == files_with(phone) == []

    said = forget()
    assert ("2 trace(s) from" in said, "1 trace(s) that wait" in said) == (True, True)
    forget("--session", phone)

    assert_forgotten()
    assert "scores" in places_with("Zebra")


def test_a_segment_value_that_only_equals_the_id_stays(monitor):
    monitor('segments = ["metadata.version"]')
    bad = [his(n, user_id=str(n), metadata={"version": "2"}) for n in range(30)]
    good = [record(n, metadata={"version": "3"}) for n in range(30, 60)]
    write_records("traces/a.jsonl", [*bad, *good])
    run()

    forget("--user", "2")

    assert {row["metadata.version"] for row in rows("out", "scores")} == {"2", "3"}
    assert "2" in {row["segment_value"] for row in rows("out", "alerts")}
    assert files_with("(forgotten)") == []


@pytest.mark.parametrize("privacy", ["", "redact = true"])
def test_a_forgotten_turn_leaves_the_history_of_later_turns(monitor, privacy):
    monitor(privacy=privacy)

    def chat(turns):
        texts = ["Zebras ask.", f"Aardvarks ask for {ANA}.", "Zebras go on.", "Zebras end."]
        messages = [
            message
            for text in texts[:turns]
            for message in (
                {"role": "user", "content": text},
                {"role": "assistant", "content": f"So {text}"},
            )
        ]
        return {"id": "chat", "messages": messages, "retrieved_contexts": [GOOD]}

    write_records("traces/a.jsonl", [chat(3)])
    run()
    assert "1 later turn(s)" in forget("--trace", "chat#2")
    write_records("traces/a.jsonl", [chat(4)])
    run()

    assert files_with("Aardvark") == []
    last = next(row for row in rows("out", "scores") if row["trace_id"] == "chat#4")
    assert len(json.loads(last["history"])) == 4
    forget("--trace", "chat")
    assert files_with("Zebra") == []


@pytest.mark.parametrize(
    ("retention", "left"), [("", 2), ("retention_days = 30", 0)], ids=["stored", "expired"]
)
def test_a_forgotten_turn_takes_its_whole_exchange_along(monitor, retention, left):
    monitor(retention)
    messages = [
        {"role": "user", "content": "Hello, Aardvark here."},
        {"role": "user", "content": "What did the test of Aardvark say?"},
        {"role": "tool", "content": "Aardvark: positive"},
        {"role": "assistant", "content": "Positive, Aardvark.", "timestamp": "2020-01-01T00:00Z"},
    ]

    def add_turn(text):
        messages.extend({"role": role, "content": text} for role in ("user", "assistant"))
        write_records("traces/a.jsonl", [{"id": "chat", "messages": messages}])
        run()

    write_records("traces/other.jsonl", [his(0, session_id=None)])
    add_turn("Zebras go on.")
    assert "1 later turn(s)" in forget("--trace", "chat#1")
    assert files_with("Aardvark") == []
    assert "later turn(s)" not in forget("--trace", "chat#1")
    add_turn("Zebras end.")

    assert files_with("Aardvark") == []
    history = {row["trace_id"]: json.loads(row["history"] or "[]") for row in rows("out", "scores")}
    assert (len(history["chat#3"]), len(history["t0"])) == (left, 1)


def test_a_turn_with_no_session_leaves_history_too(monitor):
    first = hers(0, session_id=None)
    history = [{"role": "user", "content": first["user_input"]}]
    write_records("traces/a.jsonl", [first, his(1, session_id=None, history=history), his(2)])
    run()

    assert "1 later turn(s)" in forget("--trace", "t0")
    assert files_with("Aardvark") == []


@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [(forgetting, "delete_files", 0), (erasing, "overwrite", 2), (erasing, "delete_old_files", 0)],
    ids=["after the record", "before the scores", "before the old files"],
)
def test_a_rerun_finishes_after_a_crash(monitor, monkeypatch, owner, name, calls):
    write_records("traces/a.jsonl", [hers(0), hers(1, user_id=None), hers(2, response=""), his(3)])
    run()
    left, real = iter(range(calls)), getattr(owner, name)

    def crashing(*args):
        if next(left, None) is None:
            raise RunError("Killed.")
        return real(*args)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, crashing)
        assert cli("forget", "--user", ANA, "--yes").exit_code == 3
    forget()

    assert_forgotten()


@pytest.mark.parametrize(
    ("owner", "name", "command"),
    [(Ledger, "commit", "run"), (Ledger, "commit", "rescore"), (dashboard.files, "write", "run")],
    ids=["before a run commits", "before a rescore commits", "before a run writes its page"],
)
def test_it_is_safe_beside_a_run(monitor, monkeypatch, judge, owner, name, command):
    write_records("traces/a.jsonl", [hers(0), his(1)])
    run()
    write_records("traces/b.jsonl", [hers(2), his(3)])
    monitor('criteria = {polite = "The answer is polite."}')
    real = getattr(owner, name)

    def interrupted(*args, **options):
        monkeypatch.setattr(owner, name, real)
        shutil.copytree("out/judge", "replies-on-their-way")
        request = forgetting.ForgetOne(forgetting.Settings(output="out"), "user", ANA)
        request.carry_out(request.preview())
        if name == "commit":
            shutil.copytree("replies-on-their-way", "out/judge", dirs_exist_ok=True, ignore=older)
        return real(*args, **options)

    existing = {path.name for path in Path("out/judge").rglob("*.*")}

    def older(folder, names):
        return existing.intersection(names)

    monkeypatch.setattr(owner, name, interrupted)
    assert run(command=command)["error"] is None

    assert_forgotten()
    assert ("t3" in scores()) == (command == "run")


def test_a_rescore_brings_back_no_text_that_went_while_it_scored(monitor, monkeypatch):
    write_records("traces/a.jsonl", [hers(0, timestamp="2020-01-01T00:00Z"), his(1)])
    run()
    monitor('criteria = {polite = "The answer is polite."}')
    real = Workers.score

    def interrupted(*args):
        request = forgetting.ForgetBefore(forgetting.Settings(output="out"), IN_2021)
        request.carry_out(request.preview())
        return real(*args)

    monkeypatch.setattr(Workers, "score", interrupted)
    assert run(command="rescore")["scored"] == 1

    assert {row["trace_id"] for row in rows("out", "judgements") if row["has_text"]} == {"t1"}
    [key] = [row["trace_key"] for row in rows("out", "scores") if row["trace_id"] == "t0"]
    assert list(Path("out/judge/links").rglob(f"{key}*")) == []


def test_a_rescore_that_commits_in_the_midst_of_forget_leaves_no_text(monitor, monkeypatch):
    write_records("traces/a.jsonl", [hers(0)])
    run()
    ledger, real = Ledger.outside_a_run(Tables("out")), erasing.remove_text
    [late] = [row | {"judge": "late"} for row in rows("out", "judgements")]

    def interrupted(*args, **options):
        monkeypatch.setattr(erasing, "remove_text", real)
        ledger.catch_up()
        real(*args, **options)
        ledger.commit(ledger.state, IN_2021, judgements=[late], rescores=[{"traces": 1}])

    monkeypatch.setattr(erasing, "remove_text", interrupted)
    forget("--all")

    assert [row["has_text"] for row in rows("out", "judgements")] == [False, False]
    assert files_with("Aardvark") == []


def test_no_read_or_write_in_progress_is_harmed_in_silence(monitor):
    for number in range(3):
        write_records(f"traces/{number}.jsonl", [hers(number)])
        run()
    reading, writing = Tables("out").scan("scores"), delta_table("out", "scores")
    first = next(reading)

    forget()

    with pytest.raises(FilesReplaced):
        list(reading)
    with pytest.raises(CommitFailedError):  # Its file may be gone, so it must start again.
        write_deltalake(writing, first, mode="append")


def test_an_output_of_format_1_loses_its_unlinked_replies_too(configure):
    shutil.unpack_archive(ROOT / "tests/stores/format-1.tar.gz", ".", filter="data")
    before = scores()
    first, *others = sorted(rows("out", "scores"), key=lambda row: row["trace_id"])

    assert "3 stored reply(s) of no known trace" in forget("--trace", first["trace_id"])

    assert list(Path("out/judge/replies").rglob("*.json")) == []
    assert [row["has_text"] for row in rows("out", "scores")].count(True) == len(others)
    forget("--all")
    assert files_with("depot") == []
    assert scores() == before


def test_it_works_in_a_bucket(monitor, s3):
    monitor(output=f"{s3}/out")
    write_records("traces/a.jsonl", [hers(0), record(1)])
    run()
    assert places_with("Aardvark", f"{s3}/out") >= {"scores", "judge"}

    forget()

    assert_forgotten(f"{s3}/out")
    assert len(rows(f"{s3}/out", "scores")) == 2
