"""Writes the files in recorded/, by running one made-up application under each real SDK.

Run it as `python record.py NAME`, in an environment of its own that has langchain-core, langsmith,
mlflow-tracing, langfuse, opentelemetry-exporter-otlp-proto-http,
openinference-instrumentation-langchain and opentelemetry-instrumentation-langchain.
Spans are collected in memory, and nothing is sent anywhere.
"""

import gzip
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")

QUESTION = "When does the depot open?"
CONTEXTS = ["The depot opens at seven on weekdays.", "Parking costs two euros."]
ANSWER = "At seven."


def save(name, data):
    (Path(__file__).parent / "recorded" / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


def stand_in():
    """The address of a server on loopback that refuses everything, for SDKs that need one."""
    server = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def run_chain(callbacks=()):
    from langchain_core.documents import Document
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnablePassthrough

    class Handbook(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(text, metadata={"page": 1}) for text in CONTEXTS]

    def join(documents):
        return "\n\n".join(document.page_content for document in documents)

    usage = {"input_tokens": 30, "output_tokens": 4, "total_tokens": 34}
    model = GenericFakeChatModel(messages=iter([AIMessage(ANSWER, usage_metadata=usage)]))
    prompt = ChatPromptTemplate.from_template("Use this: {context}\nQuestion: {question}")
    inputs = {"context": Handbook() | join, "question": RunnablePassthrough()}
    config = {"metadata": {"tenant": "north", "session_id": "chat-1"}, "callbacks": list(callbacks)}
    (inputs | prompt | model | StrOutputParser()).invoke(QUESTION, config)


def collecting():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def save_otlp(name, exporter):
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    save(f"{name}.binpb", encode_spans(exporter.get_finished_spans()).SerializeToString())


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    provider, exporter = collecting()
    LangChainInstrumentor().instrument(tracer_provider=provider)
    run_chain()
    save_otlp("openinference", exporter)
    save("console.json", "\n".join(s.to_json() for s in exporter.get_finished_spans()).encode())


def openllmetry():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    provider, exporter = collecting()
    LangchainInstrumentor().instrument(tracer_provider=provider)
    run_chain()
    save_otlp("openllmetry", exporter)


def langfuse():
    from langfuse import Langfuse, observe, propagate_attributes
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    client = Langfuse(
        public_key="none", secret_key="none", base_url=stand_in(), span_exporter=exporter
    )
    retrieve = observe(lambda query: CONTEXTS, name="find", as_type="retriever")
    generate = observe(lambda prompt: ANSWER, name="write", as_type="generation")

    @observe
    def ask(question):
        with propagate_attributes(session_id="chat-1", metadata={"tenant": "north"}):
            return generate(f"{retrieve(question)} {question}")

    ask(QUESTION)
    client.flush()
    save_otlp("langfuse", exporter)


def langsmith():
    from unittest.mock import MagicMock

    from langchain_core.load import dumpd
    from langchain_core.tracers import LangChainTracer

    client = MagicMock()
    run_chain([LangChainTracer(client=client)])
    runs = [call.kwargs for call in client.create_run.mock_calls + client.update_run.mock_calls]
    kept = "id run_id trace_id parent_run_id dotted_order name run_type start_time end_time "
    kept += "inputs outputs error tags"
    lines = []
    for run in runs:
        row = {key: run[key] for key in kept.split() if key in run}
        row["extra"] = {"metadata": (run.get("extra") or {}).get("metadata")}
        lines.append(json.dumps(row, default=lambda v: dumpd(v) if hasattr(v, "dict") else str(v)))
    save("langsmith.jsonl", "\n".join(lines).encode())


def mlflow():
    from unittest.mock import patch

    import mlflow
    from mlflow.entities import Document, TraceData
    from mlflow.entities.trace_location import MlflowExperimentLocation
    from mlflow.tracing.export.mlflow_v3 import MlflowV3SpanExporter

    os.environ["MLFLOW_ENABLE_ASYNC_TRACE_LOGGING"] = "false"
    mlflow.set_tracking_uri(stand_in())
    mlflow.tracing.set_destination(MlflowExperimentLocation("1"))
    traces = []

    @mlflow.trace(span_type="RETRIEVER")
    def retrieve(query):
        return [Document(page_content=text) for text in CONTEXTS]

    @mlflow.trace(span_type="CHAT_MODEL")
    def generate(prompt):
        usage = {"input_tokens": 30, "output_tokens": 4, "total_tokens": 34}
        mlflow.get_current_active_span().set_attribute("mlflow.chat.tokenUsage", usage)
        return ANSWER

    @mlflow.trace
    def ask(question):
        mlflow.update_current_trace(
            metadata={"mlflow.trace.session": "chat-1"}, tags={"tenant": "north"}
        )
        return generate(f"{retrieve(question)} {question}")

    with (
        patch.object(MlflowV3SpanExporter, "_log_trace", lambda _, t, **kw: traces.append(t)),
        patch.object(MlflowV3SpanExporter, "_log_spans"),
    ):
        ask(QUESTION)
    [trace] = traces
    for key in [
        key for key in trace.info.trace_metadata if "source" in key or key == "mlflow.user"
    ]:
        del trace.info.trace_metadata[key]  # They name the machine that recorded this.
    save("mlflow-trace.json", trace.to_json().encode())
    save("mlflow-artifact.json", json.dumps(TraceData(trace.data.spans).to_dict()).encode())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
