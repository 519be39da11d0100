"""Buckets as source and as output: S3's habits, Google Cloud Storage and Azure."""

import json
import os
import shutil
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from ragvigil.store import clouds
from ragvigil.store.files import locate
from tests.faults.proxy import s3_proxy
from tests.support.clouds import AZURE_ACCOUNT, AZURE_KEY, azurite, completing_gcs, gcs_emulator
from tests.support.commands import BAD, cli, record, rows, run, trace_ids, write_records
from tests.support.servers import free_port
from tests.support.stand_in import StandIn


@pytest.fixture
def connect(monkeypatch):
    """Gives a scheme a new client, which sees these variables."""

    def connect(scheme, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        cloud = clouds.CLOUDS[scheme]
        monkeypatch.setitem(clouds.CLOUDS, scheme, type(cloud)())

    return connect


@pytest.fixture(scope="module")
def google(tmp_path_factory):
    pytest.importorskip("gcp_storage_emulator")
    with gcs_emulator(tmp_path_factory.mktemp("gcs")) as url:
        yield url


@pytest.fixture(scope="module")
def azure():
    if not shutil.which("azurite-blob"):
        pytest.skip("Azurite is not installed")
    with azurite(dict(os.environ)) as url:
        yield url


def connection(url, secret=f"AccountKey={AZURE_KEY}"):
    account = f"DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};BlobEndpoint={url}"
    return {"AZURE_STORAGE_CONNECTION_STRING": f"{account};{secret}"}


def new_gcs_bucket(emulator):
    name = uuid.uuid4().hex
    httpx.post(f"{emulator}/storage/v1/b", json={"name": name}, trust_env=False)
    return f"gs://{name}"


@pytest.fixture
def gs(google, connect):
    with completing_gcs(google) as url:
        connect("gs", STORAGE_EMULATOR_HOST=url)
        yield new_gcs_bucket(google)


@pytest.fixture
def az(azure, connect):
    connect("az", **connection(azure))
    fs, name = locate(f"az://{uuid.uuid4().hex}")
    fs.mkdir(name)
    return f"az://{name}"


@pytest.fixture(params=["gs", "az"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def judged_by_stand_in():
    with StandIn() as judge:
        server = f'model = "stand-in"\nbase_url = "{judge.base_url}"\ndaily_tokens = 1000000'
        yield f'metrics = ["faithfulness"]\n[judge]\n{server}'


def test_a_bucket_is_source_and_output(bucket, configure, judged_by_stand_in):
    source, output = f"{bucket}/traces", f"{bucket}/traces/quality"
    configure(f"retention_days = 30\n{judged_by_stand_in}", source=source, output=output)
    old = str(datetime.now(UTC) - timedelta(days=40))
    write_records(f"{source}/2026/a b.jsonl", [record(0, BAD), record(1, timestamp=old), "{"])
    assert (run()["scored"], run()["read"]) == (2, 0)

    write_records(f"{source}/2026/a b.jsonl", [record(0, BAD), record(2)])
    assert run()["scored"] == 1
    has_text = {row["trace_id"]: row["has_text"] for row in rows(output, "scores")}
    assert has_text == {"t0": True, "t1": False, "t2": True}
    assert json.loads(cli("worst", "--jsonl", "-n", 1).stdout)["trace_id"] == "t0"
    fs, path = locate(output)
    assert len(fs.ls(f"{path}/_staging")) == 1
    assert b"soup" in fs.cat_file(f"{path}/dashboard.html")


@pytest.mark.parametrize("source", ["in/x/a.jsonl", "in/*/a.jsonl", "in/x/"])
def test_a_source_is_an_object_a_pattern_or_a_prefix(bucket, source):
    write_records(f"{bucket}/in/x/a.jsonl", [record(0)])
    write_records(f"{bucket}/in/xy/b.jsonl", [record(1)])
    shown = cli("inspect", f"{bucket}/{source}", "--jsonl").stdout
    assert [json.loads(line)["trace_id"] for line in shown.splitlines()] == ["t0"]


@pytest.mark.parametrize("missing", ["source", "output"])
def test_a_missing_bucket_is_named(bucket, configure, missing):
    write_records("traces/a.jsonl", [record(0)])
    configure(**{missing: f"{bucket}-gone/x"})
    assert "-gone/x does not exist. Check its name" in run(exit_code=2)["error"]


def test_azure_takes_a_shared_access_signature(az, azure, connect, configure, judged_by_stand_in):
    from azure.storage.blob import generate_container_sas

    expiry = datetime.now(UTC) + timedelta(hours=1)
    signature = generate_container_sas(
        AZURE_ACCOUNT, az.removeprefix("az://"), AZURE_KEY, permission="racwdl", expiry=expiry
    )
    connect("az", **connection(azure, f"SharedAccessSignature={signature}"))
    configure(judged_by_stand_in, source=f"{az}/in", output=f"{az}/out")
    write_records(f"{az}/in/a.jsonl", [record(0)])
    run()
    assert trace_ids(f"{az}/out") == ["t0"]


def test_a_wrong_azure_key_is_named_and_not_shown(az, azure, connect):
    connect("az", **connection(azure, "AccountKey=d3Jvbmc="))
    result = cli("inspect", f"{az}/in")
    assert (result.exit_code, "d3Jvbmc" in result.stderr) == (2, False)
    assert "Azure refused access" in result.stderr


@pytest.mark.parametrize(("scheme", "extra"), [("gs", "gcs"), ("az", "azure")])
def test_a_missing_extra_is_named(connect, monkeypatch, scheme, extra):
    connect(scheme)
    monkeypatch.setattr(clouds, "find_spec", lambda package: None)
    assert f"pip install 'ragvigil[{extra}]'" in cli("inspect", f"{scheme}://acme/in").stderr


def test_a_server_without_conditional_writes_is_a_source_and_no_output(
    google, connect, configure, judged_by_stand_in
):
    connect("gs", STORAGE_EMULATOR_HOST=google)
    bucket = new_gcs_bucket(google)
    write_records(f"{bucket}/in/a.jsonl", [record(0)])

    configure(judged_by_stand_in, source=f"{bucket}/in", output=f"{bucket}/out")
    assert "does not honour conditional writes" in run(exit_code=2)["error"]
    configure(judged_by_stand_in, source=f"{bucket}/in")
    assert run()["scored"] == 1


def test_an_s3_output_is_refused_once_its_server_ignores_conditions(
    s3, moto, connect, configure, judged_by_stand_in
):
    with s3_proxy(moto) as proxy:
        connect("s3", AWS_ENDPOINT_URL=proxy.url)
        configure(judged_by_stand_in, output=f"{s3}/out")
        write_records("traces/a.jsonl", [record(0)])
        run()
        proxy.dropped_headers.add("if-none-match")
        write_records("traces/b.jsonl", [record(1)])

        assert "does not honour conditional writes" in run(exit_code=2)["error"]
        assert trace_ids(f"{s3}/out") == ["t0"]


def test_a_refused_connection_is_tried_again(s3, moto, connect):
    write_records(f"{s3}/in/a.jsonl", [record(0)])
    port, refusals = free_port(), []
    connect("s3", AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}", AWS_MAX_ATTEMPTS="2")

    with ExitStack() as servers:

        def come_back(caught_exception, **_):
            if caught_exception:
                refusals.append(caught_exception)
                servers.enter_context(s3_proxy(moto, port))

        locate(s3)[0].s3.meta.events.register_first("needs-retry.s3", come_back)
        assert "t0" in cli("inspect", f"{s3}/in", "--jsonl").stdout
    assert len(refusals) == 1
