"""The requests that each tracing tool takes. A score's id makes every one safe to repeat."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

import httpx
from pydantic import SecretStr

from ragvigil.settings.sections import WriteBackSettings
from ragvigil.trace import digest
from ragvigil.write_back.scores import Score

WriteOutcome = Literal["written", "unknown", "rejected", "in_part"]
"""`unknown` is a trace that the tool does not have. With `in_part`, it took some scores."""

_REJECTIONS = (400, 413, 422)


class NotWritten(Exception):
    """A fault of the server or of the settings, so the scores wait. Its message is safe to show."""


class Tool(ABC):
    name: str
    traces_in_a_request = 1

    def __init__(
        self,
        url: SecretStr,
        timeout: float,
        token: str | None = None,
        auth: tuple[str, str] | None = None,
    ) -> None:
        given = httpx.URL(url.get_secret_value())
        # httpx logs each address, so a password must not stay in it.
        address = given.copy_with(username=None, password=None)
        self.key = f"{self.name}:{digest(str(address).rstrip('/'))[:16]}"
        self.client = httpx.Client(
            base_url=address,
            timeout=timeout,
            auth=(given.username, given.password) if given.username else auth,
            headers={"Authorization": f"Bearer {token}"} if token else {},
        )

    @abstractmethod
    def write(self, scores: Sequence[Score]) -> WriteOutcome: ...


class Phoenix(Tool):
    name = "phoenix"

    def write(self, scores: Sequence[Score]) -> WriteOutcome:
        annotations = [
            {
                "trace_id": score.trace_id.removeprefix("tr-"),
                "name": score.metric,
                "annotator_kind": "LLM",
                "identifier": f"ragvigil-{score.id}",
                "result": {
                    "score": score.value,
                    "label": "pass" if score.passed else "fail",
                    "explanation": score.reason,
                },
                "metadata": _metadata(score),
            }
            for score in scores
        ]
        # Unless it is synchronous, Phoenix takes annotations of unknown traces and drops them.
        reply = self.client.post("v1/trace_annotations?sync=true", json={"data": annotations})
        if reply.status_code == 404 and "do not exist" in reply.text:
            return "unknown"
        return _outcome(reply)


class MLflow(Tool):
    name = "mlflow"

    def write(self, scores: Sequence[Score]) -> WriteOutcome:
        trace_id = re.sub(r"^(?=[0-9a-f]{32}$)", "tr-", scores[0].trace_id)
        if not re.fullmatch(r"\w[\w-]*", trace_id):
            return "unknown"  # No id of MLflow's, and it could lead to another path.
        path = f"api/3.0/mlflow/traces/{quote(trace_id)}"
        reply = self.client.get(path)
        if reply.status_code == 404 and "RESOURCE_DOES_NOT_EXIST" in reply.text:
            return "unknown"
        if (outcome := _outcome(reply)) != "written":
            return outcome
        # MLflow does not replace an assessment that is sent again, so those it has are left out.
        present = reply.json()["trace"]["trace_info"].get("assessments", [])
        ids = {assessment.get("metadata", {}).get("ragvigil_id") for assessment in present}
        outcomes: set[WriteOutcome] = {"written" for score in scores if score.id in ids}
        for score in (score for score in scores if score.id not in ids):
            body = {"assessment": self._assessment(score, trace_id)}
            outcomes.add(_outcome(self.client.post(f"{path}/assessments", json=body)))
        return _joined(outcomes)

    def _assessment(self, score: Score, trace_id: str) -> dict[str, Any]:
        time = score.time.isoformat()
        return {
            "assessment_id": f"a-{score.id}",
            "assessment_name": score.metric,
            "trace_id": trace_id,
            "source": {"source_type": "LLM_JUDGE", "source_id": f"ragvigil/{score.judge}"},
            "create_time": time,
            "last_update_time": time,
            "feedback": {"value": score.value},
            "rationale": score.reason,
            "metadata": _metadata(score) | {"ragvigil_id": score.id},
        }


class Langfuse(Tool):
    name = "langfuse"
    traces_in_a_request = 20

    def write(self, scores: Sequence[Score]) -> WriteOutcome:
        bodies = [
            {
                "id": score.id,
                "traceId": score.trace_id,
                "timestamp": score.time.isoformat(),
                "name": score.metric,
                "value": score.value,
                "dataType": "NUMERIC",
                "comment": score.reason,
                "metadata": _metadata(score),
            }
            for score in scores
        ]
        replies = [self.client.post("api/public/scores", json=bodies)]
        # Older servers take one score at a time, and HTTP 207 says that some were not taken.
        if replies[0].status_code in (207, *_REJECTIONS):
            replies = [self.client.post("api/public/scores", json=body) for body in bodies]
        return _joined({"rejected" if r.status_code == 207 else _outcome(r) for r in replies})


def tools_of(settings: WriteBackSettings, timeout: float) -> dict[str, Callable[[], Tool]]:
    """What makes each tool that is set, by its name. A mistyped address or key makes it raise."""
    tools: dict[str, Callable[[], Tool]] = {}
    if settings.langfuse:
        public = _secret(settings.langfuse_public_key, "LANGFUSE_PUBLIC_KEY")
        secret = _secret(settings.langfuse_secret_key, "LANGFUSE_SECRET_KEY")
        tools[Langfuse.name] = partial(Langfuse, settings.langfuse, timeout, auth=(public, secret))
    if settings.phoenix:
        key = _secret(settings.phoenix_api_key, "PHOENIX_API_KEY")
        tools[Phoenix.name] = partial(Phoenix, settings.phoenix, timeout, key)
    if settings.mlflow:
        token = _secret(settings.mlflow_token, "MLFLOW_TRACKING_TOKEN")
        tools[MLflow.name] = partial(MLflow, settings.mlflow, timeout, token)
    return tools


def _secret(given: SecretStr | None, variable: str) -> str:
    return (given.get_secret_value() if given else os.environ.get(variable, "")).strip()


def _metadata(score: Score) -> dict[str, str]:
    return {"by": "ragvigil", "judge": score.judge, "variant": score.variant}


def _joined(outcomes: set[WriteOutcome]) -> WriteOutcome:
    return "in_part" if len(outcomes) > 1 else outcomes.pop()


def _outcome(reply: httpx.Response) -> WriteOutcome:
    if reply.status_code in _REJECTIONS:
        return "rejected"
    if reply.status_code in (401, 403):
        raise NotWritten(f"it answered HTTP {reply.status_code}, so check its key")
    if not reply.is_success:
        raise NotWritten(f"it answered HTTP {reply.status_code}")
    if "html" in reply.headers.get("Content-Type", ""):
        raise NotWritten("it answered with a web page, so check its address")
    return "written"
