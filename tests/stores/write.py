"""Writes this version's store. It is made in a bucket, so that it names no machine's paths."""

import shutil
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from ragvigil.store.files import locate
from ragvigil.store.schemas import FORMAT_VERSION
from tests.support.commands import BAD, record, run, write_records
from tests.support.environment import isolate
from tests.support.servers import moto_server
from tests.support.spans import retrieval_span
from tests.support.stand_in import StandIn
from tests.support.webhook import webhook

SETTINGS = """
source = "s3://acme/traces"
output = "s3://acme/out"
metrics = ["faithfulness"]
segments = ["model"]
judge = {{ model = "stand-in", base_url = "{judge}", max_retries = 0 }}
alerts = {{ webhook = "{hook}" }}
"""


def main():
    archive = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    with (
        moto_server(isolate()),
        StandIn() as judge,
        webhook() as hook,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
    ):
        fs, _ = locate("s3://acme")
        fs.call_s3("create_bucket", Bucket="acme")
        Path("ragvigil.toml").write_text(SETTINGS.format(judge=judge.base_url, hook=hook.url))
        hook.is_down = True
        details = {"model": "small", "feedback": "down", "context_ids": ["hours", "parking"]}
        scored = [record(n, BAD, timestamp="2026-03-02T09:00Z", **details) for n in range(20)]
        write_records("s3://acme/traces/a.jsonl", [*scored, "not json"])
        run()
        fs.get("acme/traces", "kept/traces", recursive=True)
        second = SETTINGS.replace('"stand-in"', '"second-stand-in"')
        Path("second.toml").write_text(second.format(judge=judge.base_url, hook=hook.url))
        assert run("--config", "second.toml", command="rescore")["scored"] == 20

        judge.go_away()
        write_records("s3://acme/traces/b.jsonl", [record(20)])
        write_records("s3://acme/traces/c.json", [retrieval_span("It opens at 7.", time.time())])
        assert run(exit_code=3)["pending"] == 2
        fs.rm("acme/out/dashboard.html")
        fs.get("acme/out", "kept/out", recursive=True)
        shutil.make_archive(str(archive), "gztar", "kept")


if __name__ == "__main__":
    main()
