"""`ragvigil compare`, `ragvigil.compare`, and what they write."""

import json
import tarfile
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import ragvigil
from ragvigil.store.erasing import remove_text
from tests.comparison.answers import INVENTED, answer, answers
from tests.dashboard.stores import NOW, Store
from tests.support import ROOT
from tests.support.commands import BAD, GOOD, cli, record, run, write_records
from tests.support.stand_in import StandIn

HOSTILE = (
    "``@team \\| </details><img src=x onerror=alert(1)>\n\n# ![a](http://a.example) \x1b[2J[red]"
)


@pytest.fixture
def server():
    with StandIn() as server:
        Path("ragvigil.toml").write_text(
            f'metrics = ["faithfulness"]\n[judge]\nmodel = "judge"\nbase_url = "{server.base_url}"'
        )
        yield server


def records(response, count=12):
    return [record(n, response, user_input=f"When does depot {n} open?") for n in range(count)]


def compared(*args):
    return json.loads(cli("compare", *args, "--json").stdout)


def outputs(a, b):
    return Store("a").add(a), Store("b").add(b)


def test_sources_outputs_and_records_all_give_the_same_result(server, s3):
    write_records("main.jsonl", records(GOOD))
    write_records(f"{s3}/new/answers.jsonl", [*records(BAD), "not JSON"])
    of_sources = compared("main.jsonl", f"{s3}/new")
    assert sorted(path.name for path in Path().iterdir()) == ["main.jsonl", "ragvigil.toml"]
    assert (of_sources["verdict"], of_sources["paired"], of_sources["got_worse"]) == (
        "worse",
        12,
        12,
    )
    assert "bad records" in of_sources["notes"][0]
    first = of_sources["worse_questions"][0]
    assert (first["a"]["response"], first["b"]["response"]) == (GOOD, BAD)
    assert not first["b"]["evidence"]["faithfulness"]["claims"][0]["supported"]

    run("main.jsonl", "--output", "baseline")
    assert compared("baseline", f"{s3}/new")["metrics"] == of_sources["metrics"]
    result = ragvigil.compare(Path("baseline"), pd.DataFrame(records(BAD)))
    assert result.metrics[0].difference == of_sources["metrics"][0]["difference"]
    assert result["verdict"] == result.verdict == "worse"
    assert repr(result).startswith("B is worse than A.")


def test_nothing_is_bought_for_a_wrong_side_or_without_a_cap(server, monkeypatch):
    write_records("main.jsonl", records(GOOD))
    assert "does not exist" in cli("compare", "main.jsonl", "typo.jsonl").stderr
    monkeypatch.setattr("ragvigil.metrics.scorer.MOST_REQUESTS_WITHOUT_CAP", 5)
    assert "judge.daily_tokens" in cli("compare", "main.jsonl", "main.jsonl").stderr
    assert not server.requests


@pytest.mark.parametrize(
    ("b", "code"),
    [
        ("f" * 30, 1),
        ("g" * 30, 0),
        ("u" * 20 + "g" * 10, 3),
        ("g" * 17, 3),
        ("g" * 5, 0),
        ("g" * 50, 0),
    ],
    ids=[
        "worse",
        "the same",
        "hardly scored",
        "left out",
        "a few of an output's",
        "more questions",
    ],
)
def test_the_gate(b, code):
    outputs(answers("g" * 30), answers(b))
    assert cli("compare", "a", "b").exit_code == 0
    assert cli("compare", "a", "b", "--fail-if-worse", "--markdown", "c.md").exit_code == code
    assert Path("c.md").read_text().startswith("### ragvigil: ")


@pytest.mark.parametrize(
    ("b", "missing", "code"),
    [
        pytest.param(records("", 9) + records(GOOD, 20)[9:], 9, 3, id="blank"),
        pytest.param(records("", 1) + records(GOOD, 20)[1:], 1, 0, id="one blank"),
        pytest.param(records("", 9) + records(GOOD, 31)[20:], 9, 3, id="blank, unpaired"),
        pytest.param(records(GOOD, 6), 14, 3, id="cut short"),
    ],
)
def test_the_gate_counts_the_answers_that_a_source_lacks(server, b, missing, code):
    write_records("a.jsonl", records(GOOD, 20))
    write_records("b.jsonl", b)
    result = cli("compare", "a.jsonl", "b.jsonl", "--fail-if-worse", "--json")
    assert (json.loads(result.stdout)["b"]["missing"], result.exit_code) == (missing, code)


def test_two_values_of_a_segment_in_a_period():
    old = answers("g" * 40, 100, model="new", timestamp=NOW - timedelta(days=30))
    Store("out").add([*answers("g" * 20, model="old"), *answers("f" * 20, model="new"), *old])
    found = compared("--by", "model", "old", "new", "--output", "out", "--since", "2026-03-01")
    assert (found["verdict"], found["b"]["name"]) == ("worse", "model = new")
    assert found["b"]["answers"] == 20


def test_outputs_without_text_still_pair():
    for store in outputs(answers("g" * 20, model="old"), answers("f" * 20, model="new")):
        remove_text(store.tables, NOW)
    found = compared("a", "b", "--html", "c.html", "--markdown", "c.md")
    assert (found["verdict"], found["paired"]) == ("worse", 20)
    assert found["worse_questions"][0]["b"]["trace_id"].startswith("new-")
    for text in (
        Path("c.html").read_text(),
        Path("c.md").read_text(),
        cli("compare", "a", "b").stdout,
    ):
        assert "does not keep this text" in text


def test_an_output_of_format_1_is_compared_as_it_stands():
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as archive:
        archive.extractall("old", filter="data")
    output = next(Path("old").rglob("ragvigil.json")).parent
    found = compared(output, output)
    assert found["paired"] == found["a"]["questions"] > 0
    assert {row["difference"] for row in found["metrics"]} == {0}


def test_questions_that_got_worse_stand_side_by_side_the_flagged_first():
    outputs(answers("gggf"), [answer(0, "g", relevancy=0.2), *answers("fgg", 1)])
    found = compared("a", "b")["worse_questions"]
    assert [q["worse_on"] for q in found] == [["flagged", "faithfulness"], ["answer_relevancy"]]
    printed = cli("compare", "a", "b").stdout
    assert any("It opens at seven." in line and INVENTED in line for line in printed.splitlines())
    assert "more questions for each side would settle" in printed
    hidden = cli("compare", "a", "b", "--show", 0, "--markdown", "c.md").stdout
    assert "depot" not in hidden + Path("c.md").read_text()


def test_trace_text_stays_text():
    outputs([answer(HOSTILE, "g")], [answer(HOSTILE, "f", response=HOSTILE)])
    assert "\x1b" not in cli("compare", "a", "b", "--html", "c.html", "--markdown", "c.md").stdout
    assert "<img" not in Path("c.html").read_text()
    tokens = MarkdownIt().enable("table").parse(Path("c.md").read_text())
    parts = [part for token in tokens for part in token.children or [token]]
    hostile = [part for part in parts if "@team" in part.content or "a.example" in part.content]
    assert len(hostile) >= 3
    assert {(part.type, "a.example" in part.content) for part in hostile} == {("code_inline", True)}


def test_a_comment_fits_in_a_pull_request():
    outputs(answers("g" * 100), answers("f" * 100, response="é" * 5000))
    comment = ragvigil.compare("a", "b").to_markdown(questions=100)
    assert len(comment.encode()) < 65_536
    assert "100 questions got worse; the first" in comment


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--by", "model", "old", "typo", "--output", "a"], "model = typo: no stored trace"),
        (["--by", "model", "old", "old", "--output", "a"], "the same value"),
        (["--by", "colour", "red", "blue", "--output", "a"], "No trace has colour"),
        (["a", "s3://key:secret@bucket/x"], "no credentials"),
        (["a", ""], "Give each side as a path"),
        (["a", "bad.jsonl"], "Most of bad.jsonl is bad"),
        (["a", "bad.jsonl", "--since", "2026-01-01"], "compare the outputs"),
    ],
)
def test_wrong_usage_is_explained(args, message):
    Store("a").add(answers("gg", model="old"))
    write_records("bad.jsonl", [record(1, ""), record(2, "")])
    result = cli("compare", *args)
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_output_that_never_kept_text_pairs_with_a_source(server):
    write_records("main.jsonl", [each | {"trace_id": None} for each in records(GOOD)])
    write_records("new.jsonl", records(BAD))
    with Path("ragvigil.toml").open("a") as settings:
        settings.write("\n[privacy]\nkeep_text = false\n")
    run("main.jsonl", "--output", "baseline")
    found = compared("baseline", "new.jsonl")
    assert (found["verdict"], found["paired"]) == ("worse", 12)
    assert found["worse_questions"][0]["a"]["response"] is None
