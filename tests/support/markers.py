"""Planting markers in traces, and searching every file of an output for them."""

import base64
import io
import json
import re
import zipfile
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from ragvigil.store.files import locate
from tests.support.commands import BAD, GOOD
from tests.support.spans import retrieval_span

_BASE64 = re.compile(rb"[\w+/-]{40,}={0,2}")


def marked(number, marker, **fields):
    """A bad answer that has `marker` in each field that holds text."""
    return {
        "trace_id": f"t{number}",
        "user_input": f"When does the depot open? Ask {marker} about it.",
        "retrieved_contexts": [GOOD, f"Parking is paid to {marker} at the gate."],
        "response": f"{BAD} Thank {marker} for that.",
        "reference": f"It opens at seven, says {marker} today.",
        "reference_contexts": [f"Ask {marker} first."],
        "history": [{"role": "user", "content": f"I was sent by {marker} here."}],
        "metadata": {"note": f"From {marker} again", "inner": {"list": [marker]}},
    } | fields


def waiting_span(text, seconds, user=None):
    """A retrieval whose root span has yet to come."""
    request = retrieval_span(text, seconds)
    [span] = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    if user:
        span["attributes"].append({"key": "user.id", "value": {"stringValue": user}})
    return request


def files_with(marker, output="out"):
    """The files under `output` that hold `marker`, in their name or anywhere inside."""
    fs, folder = locate(str(output))
    wanted = marker.lower().encode()
    return [
        path.removeprefix(f"{folder}/")
        for path in fs.find(folder)
        if any(wanted in part.lower() for part in (path.encode(), *_unpacked(fs.cat_file(path))))
    ]


def places_with(marker, output="out"):
    return {path.split("/")[0] for path in files_with(marker, output)}


def sent(*receivers):
    """All that stand-in judges and webhooks were sent, as one text."""
    requests = [request for each in receivers for request in getattr(each, "requests", ())]
    messages = [getattr(each, "messages", ()) for each in receivers]
    return str(
        [(str(request.headers), request.path, request.body) for request in requests] + messages
    )


def _unpacked(data):
    yield data
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from _unpacked(archive.read(name))
    elif data.startswith(b"PAR1"):
        yield _as_text(pq.read_table(io.BytesIO(data)))
    elif data.startswith(b"\xff\xff\xff\xff"):
        yield _as_text(pa.ipc.open_stream(data).read_all())
    elif data.startswith(b"\x28\xb5\x2f\xfd"):
        yield zstandard.decompress(data)
    elif data.startswith(b"{"):
        for encoded in _BASE64.findall(data):
            with suppress(ValueError):
                yield from _unpacked(base64.urlsafe_b64decode(encoded + b"=="))


def _as_text(table):
    return json.dumps(table.to_pydict(), default=str, ensure_ascii=False).encode()
