"""One made-up RAG call, as each tracing tool exports it. The benchmark reads these too."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.sources.reading import ROW

START = datetime(2026, 11, 30, 9, 10, tzinfo=UTC)


@dataclass
class Step:
    number: int
    parent: int | None
    kind: str
    start: float
    end: float
    input: object = None
    output: object = None
    name: str = "step"
    failed: bool = False


@dataclass
class Call:
    steps: list[Step]
    number: int = 1
    start: datetime = START
    tags: dict = field(default_factory=lambda: {"tenant": "north"})

    @property
    def trace_id(self):
        return f"{self.number:032x}"

    def span_id(self, step_number):
        return step_number and f"{self.number:012x}{step_number:04x}"

    def at(self, seconds):
        return self.start + timedelta(seconds=seconds)

    def nanoseconds(self, seconds):
        return round(self.at(seconds).timestamp() * 1000) * 10**6

    def only(self, *numbers):
        return Call([s for s in self.steps if s.number in numbers], self.number, self.start)


def rag_call(row=ROW, **fields):
    question, contexts, answer = (row[key] for key in ROW)
    prompt = "\n".join([*contexts, question])
    steps = [
        Step(3, 2, "embedding", 0.125, 0.25, question),
        Step(2, 1, "retriever", 0.125, 0.5, question, contexts),
        Step(4, 1, "llm", 0.625, 1.875, prompt, answer),
        Step(1, None, "chain", 0, 2, question, answer),
    ]
    return Call(steps, **fields)


def _present(attributes):
    return {key: value for key, value in attributes.items() if value is not None}


def _payload(step):
    is_documents = step.kind in ("retriever", "reranker") and step.output is not None
    return [{"page_content": text} for text in step.output] if is_documents else step.output


def openinference(call, step):
    attributes = {"openinference.span.kind": step.kind.upper(), "input.value": step.input}
    if step.kind in ("retriever", "reranker"):
        prefix = "retrieval.documents" if step.kind == "retriever" else "reranker.output_documents"
        for index, text in enumerate(step.output or ()):
            attributes[f"{prefix}.{index}.document.content"] = text
            attributes[f"{prefix}.{index}.document.score"] = 0.5
    elif step.output is not None:
        is_text = isinstance(step.output, str)
        attributes["output.value"] = step.output if is_text else json.dumps(step.output)
    if step.kind == "llm":
        attributes["llm.model_name"] = "small"
        attributes |= {"llm.token_count.prompt": 30, "llm.token_count.completion": 4}
    return _present(attributes | {"session.id": "chat-1", "metadata": json.dumps(call.tags)})


def genai(call, step):
    def messages(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    if step.kind == "retriever":
        documents = [{"id": "1", "score": 0.5, "content": text} for text in step.output]
        return {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.retrieval.query.text": step.input,
            "gen_ai.retrieval.documents": json.dumps(documents),
        }
    if step.kind == "llm":
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.conversation.id": "chat-1",
            "gen_ai.request.model": "small",
            "gen_ai.input.messages": messages("user", step.input),
            "gen_ai.output.messages": messages("assistant", step.output),
            "gen_ai.usage.input_tokens": 30,
            "gen_ai.usage.output_tokens": 4,
        }
    return {"gen_ai.operation.name": "embeddings"} if step.kind == "embedding" else call.tags


def otlp(*calls, convention=openinference):
    def value(content):
        kind = {str: "stringValue", int: "intValue", float: "doubleValue"}[type(content)]
        return {kind: str(content) if kind == "intValue" else content}

    def pairs(attributes):
        return [{"key": key, "value": value(content)} for key, content in attributes.items()]

    spans = [
        {
            "traceId": call.trace_id,
            "spanId": call.span_id(step.number),
            "parentSpanId": call.span_id(step.parent) or "",
            "name": step.name,
            "startTimeUnixNano": str(call.nanoseconds(step.start)),
            "endTimeUnixNano": str(call.nanoseconds(step.end)),
            "attributes": pairs(convention(call, step)),
            "status": {"code": 2 if step.failed else 0},
        }
        for call in calls
        for step in call.steps
    ]
    resource = {"attributes": pairs({"service.name": "depot"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


def otlp_protobuf(*calls):
    message = TracesData()
    group = message.resource_spans.add()
    group.resource.attributes.add(key="service.name", value={"string_value": "depot"})
    spans = group.scope_spans.add().spans
    for call in calls:
        for step in call.steps:
            span = spans.add(
                trace_id=bytes.fromhex(call.trace_id),
                span_id=bytes.fromhex(call.span_id(step.number)),
                parent_span_id=bytes.fromhex(call.span_id(step.parent) or ""),
                name=step.name,
                start_time_unix_nano=call.nanoseconds(step.start),
                end_time_unix_nano=call.nanoseconds(step.end),
            )
            for key, content in openinference(call, step).items():
                kind = {str: "string_value", int: "int_value", float: "double_value"}[type(content)]
                span.attributes.add(key=key, value={kind: content})
    return message.SerializeToString()


def phoenix(call):
    return [
        {
            "name": step.name,
            "span_kind": step.kind.upper(),
            "context.trace_id": call.trace_id,
            "context.span_id": call.span_id(step.number),
            "parent_id": call.span_id(step.parent),
            "start_time": call.at(step.start).isoformat(),
            "end_time": call.at(step.end).isoformat(),
            "status_code": "OK",
            **{f"attributes.{key}": value for key, value in openinference(call, step).items()},
        }
        for step in call.steps
    ]


def langfuse(call):
    """Rows of observations_v2."""
    kinds = {"llm": "GENERATION", "chain": "SPAN"}
    return [
        {
            "id": call.span_id(step.number),
            "trace_id": call.trace_id,
            "project_id": "depot",
            "type": kinds.get(step.kind, step.kind.upper()),
            "parent_observation_id": call.span_id(step.parent) or "",
            "name": step.name,
            "start_time": f"{call.at(step.start):%Y-%m-%d %H:%M:%S.%f}",
            "end_time": f"{call.at(step.end):%Y-%m-%d %H:%M:%S.%f}",
            "level": "DEFAULT",
            "input": step.input,
            "output": step.output if isinstance(step.output, str) else json.dumps(_payload(step)),
            "metadata": call.tags,
            "provided_model_name": "small" if step.kind == "llm" else "",
            "usage_details": {"input": 30, "output": 4} if step.kind == "llm" else {},
            "session_id": "chat-1",
            "trace_name": "ask",
        }
        for step in call.steps
    ]


def langfuse_legacy(call):
    """The row of `traces`, which stands for the root, and the rows of `observations`."""
    *observations, root = langfuse(call)
    trace = {key: root[key] for key in ("project_id", "input", "output", "metadata", "session_id")}
    trace |= {"id": call.trace_id, "timestamp": root["start_time"], "release": "", "public": False}
    for row in observations:
        del row["session_id"], row["trace_name"]
        if row["parent_observation_id"] == root["id"]:
            row["parent_observation_id"] = None
    return trace, observations


def langsmith(call):
    return [
        {
            "id": call.span_id(step.number),
            "trace_id": call.trace_id,
            "parent_run_id": call.span_id(step.parent),
            "session_id": "the project",
            "name": step.name,
            "run_type": step.kind,
            "start_time": call.at(step.start).replace(tzinfo=None).isoformat(),
            "end_time": call.at(step.end).replace(tzinfo=None).isoformat(),
            "inputs": {"input": step.input},
            "outputs": {"documents" if step.kind == "retriever" else "output": _payload(step)},
            "error": None,
            "prompt_tokens": 30 if step.kind in ("llm", "chain") else None,
            "completion_tokens": 4 if step.kind in ("llm", "chain") else None,
            "extra": {"metadata": {"thread_id": "chat-1", "ls_model_name": "small", **call.tags}},
        }
        for step in call.steps
    ]


def mlflow_2(call):
    def attributes(step):
        values = {
            "mlflow.spanType": step.kind.upper(),
            "mlflow.spanInputs": {"question": step.input},
            "mlflow.spanOutputs": _payload(step),
        }
        if step.kind == "llm":
            values["mlflow.llm.model"] = "small"
            values["mlflow.chat.tokenUsage"] = {"input_tokens": 30, "output_tokens": 4}
        return {key: json.dumps(value) for key, value in values.items()}

    spans = [
        {
            "name": step.name,
            "context": {
                "trace_id": f"0x{call.trace_id}",
                "span_id": f"0x{call.span_id(step.number)}",
            },
            "parent_id": step.parent and f"0x{call.span_id(step.parent)}",
            "start_time": call.nanoseconds(step.start),
            "end_time": call.nanoseconds(step.end),
            "status_code": "OK",
            "attributes": attributes(step),
        }
        for step in call.steps
    ]
    info = {"request_metadata": {"mlflow.trace.session": "chat-1"}, "tags": call.tags}
    return {"info": info, "data": {"spans": spans}}
