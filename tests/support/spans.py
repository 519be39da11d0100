"""The two spans of one RAG trace, each as an OTLP request of its own."""


def root_span(question, answer, seconds):
    return _request(1, "CHAIN", {"input.value": question, "output.value": answer}, seconds)


def retrieval_span(context, seconds):
    return _request(2, "RETRIEVER", {"retrieval.documents.0.document.content": context}, seconds)


def _request(number, kind, attributes, seconds):
    attributes = attributes | {"openinference.span.kind": kind}
    span = {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == 1 else f"{1:016x}",
        "name": kind,
        "startTimeUnixNano": int(seconds * 1e9),
        "endTimeUnixNano": int((seconds + 1) * 1e9),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
