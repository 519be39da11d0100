"""One source, its judge and its channel, and the promises that must hold for it."""

import json
import multiprocessing
import os
import socket
import threading
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ragvigil.store.files import locate
from tests.faults import child
from tests.faults.proxy import s3_proxy
from tests.support import ROOT
from tests.support.commands import BAD, GOOD, record, rows, write_records
from tests.support.environment import new_bucket
from tests.support.spans import retrieval_span, root_span
from tests.support.stand_in import StandIn
from tests.support.webhook import webhook

MARKER = "MARKER"
"""Planted in every trace's text and in every secret."""

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([child.__name__])

SETTINGS = """
source = "{source}"
output = "{output}"
metrics = ["faithfulness", "context_precision"]
batch_size = 15
[judge]
model = "stand-in"
base_url = "{judge}"
max_retries = 0
timeout = 20
[alerts]
webhook = "{webhook}"
[[alerts.rules]]
metric = "faithfulness"
below = 0.9
"""


def trace(number):
    answer = f"{BAD if number % 5 else GOOD} {MARKER} {number}."
    return record(number, answer, timestamp=f"2026-03-02T09:{number:02}:00Z")


FILES = {
    "a.jsonl": [*map(trace, range(14)), f'{{"response": "{MARKER} cut short'],
    "b.jsonl": [*map(trace, range(12, 28)), trace(59) | {"user_input": ""}],
    "rotated.jsonl": list(map(trace, range(14, 20))),
    "root.json": [root_span(f"When does it open, {MARKER}?", BAD, 1772442000)],
    "child.json": [retrieval_span(GOOD, 1772442000)],
}


@contextmanager
def services(s3_url):
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT / "src", ROOT)))  # For the forks.
    with ExitStack() as stack:
        parts = s3_proxy(s3_url), StandIn(), webhook(f"/hook/{MARKER}")
        yield *map(stack.enter_context, parts), new_bucket()


class World:
    def __init__(self, services, folder, on_disk=False):
        self.proxy, self.judge, self.hook, bucket = services
        place = f"{bucket}/{uuid.uuid4().hex}"
        self.source = f"{place}/traces"
        self.output = str(Path(folder, "out")) if on_disk else f"{place}/out"
        for name, records in FILES.items():
            write_records(f"{self.source}/{name}", records)
        self.config = Path(folder, "ragvigil.toml")
        places = {"source": self.source, "output": self.output, "webhook": self.hook.url}
        self.config.write_text(SETTINGS.format(judge=self.judge.base_url, **places))
        self.logs = []
        self.heal()
        self.hook.messages.clear()
        self.judge.requests.clear()

    def heal(self):
        self.proxy.decide = lambda method, path: None
        self.judge.intercept = lambda request: None
        self.judge.come_back()
        self.judge.recover()
        self.hook.is_down = False

    def start(self, largest_file=None, prefect=None):
        """Start a run. Its output goes through a socket, which no limit on files can cut."""
        ours, theirs = socket.socketpair()
        variables = {"AWS_ENDPOINT_URL": self.proxy.url, "OPENAI_API_KEY": f"sk-{MARKER}"}
        arguments = ["run", "--config", str(self.config), *([] if prefect else ["--no-prefect"])]
        environment = os.environ | variables | (prefect or {})
        process = PROCESSES.Process(
            target=child.run, args=(arguments, environment, theirs, largest_file)
        )
        process.start()
        theirs.close()
        self._reader = threading.Thread(target=self._keep_log, args=(ours,))
        self._reader.start()
        return process

    def finish(self, process):
        process.join(600)
        self._reader.join()
        assert process.exitcode is not None, "the run hangs"
        return process.exitcode

    def run(self, **options):
        return self.finish(self.start(**options))

    def tables(self, but=()):
        """The published rows, without what differs from run to run."""
        varying = {"run_id", "batch", "written_at", *but}

        def comparable(row):
            kept = {name: value for name, value in row.items() if name not in varying}
            return json.dumps(kept, default=str, sort_keys=True).replace(self.source, "")

        return {name: sorted(map(comparable, rows(self.output, name))) for name in PUBLISHED}

    def check_promises(self, expected):
        """After one last run without faults."""
        self.heal()
        assert self.run() == 0, self.logs[-1]
        assert self.tables(but=WHERE_FROM) == expected
        assert len(rows(self.output, "quarantine")) == 2

        told = [alert["rule"] for message in self.hook.messages for alert in message["alerts"]]
        assert any("faithfulness" in rule for rule in told), "the alert was lost"

        fs, path = locate(self.output)
        assert len(fs.ls(f"{path}/_staging")) == 1
        assert not [name for name in fs.find(path) if "lock" in name.removeprefix(path)]

        outside = [
            self.logs,
            self.hook.messages,
            *(rows(self.output, t) for t in ("runs", "alerts")),
        ]
        assert MARKER not in str(outside)
        assert not [log for log in self.logs if "Traceback" in log or "Unexpected" in log]

    def _keep_log(self, stream):
        with stream, stream.makefile() as text:
            self.logs.append(text.read())


PUBLISHED = ("scores", "judgements")
WHERE_FROM = ("source", "position")
"""A trace that two objects hold is credited to whichever is read first."""
