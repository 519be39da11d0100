"""Real Phoenix and MLflow servers on loopback, from the environment that .ci/run makes for them."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from tests.support import ROOT
from tests.support.servers import free_port, is_listening, running, wait_until

PYTHON = Path(os.environ.get("TRACING_TOOLS", ROOT / ".tools" / "tracing"), "bin", "python")

# Its gRPC port cannot be kept to loopback, and the tests do not use it.
_PHOENIX = """
from phoenix.server import grpc_server, main

async def stay_closed(server):
    pass

grpc_server.GrpcServer.__aenter__ = stay_closed
main.main()
"""
_OFFLINE = {
    "DO_NOT_TRACK": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@contextmanager
def tracing_servers(folder):
    """Yields the address of each. They start side by side, since each takes a while."""
    ports = {"phoenix": free_port(), "mlflow": free_port()}
    env = _OFFLINE | {
        "HOME": str(folder),
        "PATH": f"{PYTHON.parent}:{os.defpath}",
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(ports["phoenix"]),
    }
    mlflow = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", ports["mlflow"]]
    mlflow += ["--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(running([PYTHON, *words], env=env, cwd=folder))
            for words in (["-c", _PHOENIX, "serve"], mlflow)
        ]

        def have_started():
            assert all(process.poll() is None for process in processes), "a server has ended"
            return all(map(is_listening, ports.values()))

        wait_until(have_started, "Phoenix and MLflow")
        yield {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}


def send_spans(url, protobuf):
    headers = {"Content-Type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
    httpx.post(f"{url}/v1/traces", content=protobuf, headers=headers, timeout=60).raise_for_status()


def in_phoenix(url, trace_id):
    """The name, score and reason of each annotation. None until Phoenix has the trace."""
    query = """query ($id: String!) {
        getTraceByOtelId(traceId: $id) { traceAnnotations { name score explanation } } }"""
    reply = httpx.post(
        f"{url}/graphql", json={"query": query, "variables": {"id": trace_id}}, timeout=60
    )
    trace = reply.json()["data"]["getTraceByOtelId"]
    return trace and sorted(tuple(each.values()) for each in trace["traceAnnotations"])


def in_mlflow(url, trace_id):
    reply = httpx.get(f"{url}/api/3.0/mlflow/traces/tr-{trace_id}", timeout=60)
    if reply.is_error:
        return None
    return sorted(
        (each["assessment_name"], each["feedback"]["value"], each["rationale"])
        for each in reply.json()["trace"]["trace_info"].get("assessments", [])
    )
