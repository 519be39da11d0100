"""Where the models come from. Each case runs in a process of its own, as models load only once."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from ragvigil.cli import main
from ragvigil.errors import RunError, UsageError
from ragvigil.judges.local import LocalJudge, embed
from ragvigil.judges.local.models import BASE, EMBEDDER, SMALL, locate
from tests.support import ROOT, make_trace

METRICS = ["faithfulness", "answer_relevancy", "context_precision", "context_relevance"]
ANSWERS = ["You can come at seven.", "Parking is 3 euros, and soup is free for every visitor."]
JUDGE_EACH_ALONE = f"""
import sys
from ragvigil.judges.local import LocalJudge
from tests.support import make_trace

judge = LocalJudge(*sys.argv[1:])
jobs = [(make_trace(response=answer), metric) for answer in {ANSWERS} for metric in {METRICS}]
print([judge.examine([job])[0] for job in jobs])
"""


def start(code, *arguments, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture
def closed_hub():
    """A hub on loopback that refuses every request, and lists them."""

    class Refuser(BaseHTTPRequestHandler):
        def refuse(self):
            server.asked.append(self.path)
            self.send_error(403)

        do_GET = do_HEAD = refuse

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def judged_together():
    jobs = [(make_trace(response=answer), metric) for answer in ANSWERS for metric in METRICS]
    return repr(LocalJudge().examine(jobs))


def test_cached_models_connect_nowhere_and_batches_change_nothing(judged_together, closed_hub):
    out, _ = start(JUDGE_EACH_ALONE, HF_ENDPOINT=closed_hub.url).communicate()
    assert out.strip() == judged_together
    assert closed_hub.asked == []


def test_a_filled_folder_is_only_read_and_needs_no_hub(tmp_path, judged_together, closed_hub):
    folder, home = tmp_path / "models", tmp_path / "home"
    assert CliRunner().invoke(main, ["download-models", str(folder)]).exit_code == 0
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    offline = {"HF_ENDPOINT": closed_hub.url, "HF_HOME": str(home)}
    out, _ = start(JUDGE_EACH_ALONE, folder, **offline).communicate()

    assert out.strip() == judged_together
    assert closed_hub.asked == []
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_processes_that_start_together_share_one_copy(tmp_path):
    code = "from ragvigil.judges.local import embed; print(embed(['depot']).tolist())"
    processes = [start(code, HF_ASSETS_CACHE=str(tmp_path)) for _ in range(3)]
    outputs = {process.communicate()[0].strip() for process in processes}
    assert outputs == {str(embed(["depot"]).tolist())}
    assert [path.name for path in tmp_path.glob("ragvigil/*/")] == [EMBEDDER.folder_name]


def test_a_failed_download_is_one_line_with_the_remedy(tmp_path, closed_hub):
    code = "from ragvigil.cli import main; main()"
    offline = {"HF_ENDPOINT": closed_hub.url, "HF_HOME": str(tmp_path / "home")}
    process = start(code, "download-models", tmp_path / "models", **offline)
    _, errors = process.communicate()
    assert process.returncode == 3
    (line,) = errors.splitlines()
    assert line.startswith("Error: Cannot download")
    assert "judge.models_dir" in line
    assert list(tmp_path.glob("models/*/")) == []


def test_english_is_scored_when_the_multilingual_model_cannot_be_had(tmp_path):
    for model in (SMALL, BASE):
        (tmp_path / model.folder_name).symlink_to(locate(model, None))
    german = make_trace(response="Das Lager \u00f6ffnet werktags um sieben Uhr morgens.")
    jobs = [(trace, "faithfulness") for trace in (german, make_trace())]
    skip, english = LocalJudge(str(tmp_path)).examine(jobs)
    assert skip.applies
    assert f"ragvigil download-models {tmp_path}" in skip.reason
    assert [claim.supported for claim in english.claims] == [True]


def test_an_empty_folder_names_the_command_that_fills_it(tmp_path):
    with pytest.raises(UsageError, match=f"ragvigil download-models {tmp_path}"):
        embed(["depot"], str(tmp_path))


def test_a_damaged_model_names_its_folder(tmp_path):
    (tmp_path / EMBEDDER.folder_name).mkdir()
    with pytest.raises(RunError, match=EMBEDDER.folder_name):
        embed(["depot"], str(tmp_path))


def test_the_name_needs_no_model_library():
    code = """
import sys
from ragvigil.judges.local import LocalJudge
heavy = {"onnxruntime", "tokenizers", "huggingface_hub", "numpy"}
print(LocalJudge().name, heavy & set(sys.modules))
"""
    assert start(code).communicate()[0].strip() == f"{LocalJudge().name} set()"
