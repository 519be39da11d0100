"""Scores reach real Phoenix and MLflow servers, on their traces, once."""

import json
from datetime import UTC, datetime

import pytest

from ragvigil.settings import load_settings
from ragvigil.store.tables import Tables
from ragvigil.write_back.sending import send_scores
from tests.sources.exports import ROW, otlp, otlp_protobuf, rag_call
from tests.support.commands import BAD, record, rows, run, write_records
from tests.support.servers import wait_until
from tests.write_back.tools import PYTHON, in_mlflow, in_phoenix, send_spans, tracing_servers

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="Phoenix and MLflow are not installed")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with tracing_servers(tmp_path_factory.mktemp("tracing")) as urls:
        yield urls


@pytest.mark.parametrize(("tool", "scores_in"), [("phoenix", in_phoenix), ("mlflow", in_mlflow)])
def test_each_score_is_written_once(servers, tool, scores_in, tmp_path, monkeypatch):
    url, output = servers[tool], tmp_path / "output"
    calls = [rag_call(number=1), rag_call(ROW | {"response": BAD}, number=2)]
    send_spans(url, otlp_protobuf(*calls))
    wait_until(lambda: scores_in(url, calls[1].trace_id) == [], "the traces to be taken in")
    write_records(tmp_path / "traces/spans.jsonl", [json.dumps(otlp(*calls))])
    write_records(tmp_path / "traces/other.jsonl", [record(1), record(2, trace_id="ab" * 16)])

    monkeypatch.setenv(f"RAGVIGIL_WRITE_BACK__{tool.upper()}", f"{url}/wrong/path")
    assert "They wait for a rerun." in " ".join(
        run(tmp_path / "traces", "--output", output)["notes"]
    )
    monkeypatch.setenv(f"RAGVIGIL_WRITE_BACK__{tool.upper()}", url)
    notes = run(tmp_path / "traces", "--output", output)["notes"]
    assert notes == [f"write_back.{tool} does not have 2 of the traces."]
    # As after a crash between sending and committing.
    again = send_scores({}, Tables(str(output)), load_settings(), datetime.now(UTC))
    assert again.notes == notes

    stored = [row for row in rows(output, "judgements") if row["status"] == "scored"]
    for call in calls:
        expected = sorted(
            (r["metric"], r["score"]) for r in stored if r["trace_id"] == call.trace_id
        )
        found = scores_in(url, call.trace_id)
        assert [(name, score) for name, score, _ in found] == expected != []
    assert "unsupported" in {name: reason for name, _, reason in found}["faithfulness"]
