"""The LLM and the embeddings that a Ragas metric is given. Both hand their work to the judge.

The judge has an event loop on a thread of its own, so a caller's running loop is left alone.
Metrics that may block, such as a user's, run on a second loop. Both last as long as the process,
since a user's async client fails once its first loop is closed.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from threading import Lock, Thread, current_thread
from typing import Any, Literal, TypeVar

from pydantic import BaseModel
from ragas.embeddings.base import BaseRagasEmbedding
from ragas.llms.base import InstructorBaseRagasLLM

from ragvigil.catalogue import Scale
from ragvigil.judges.llm.judge import LlmJudge
from ragvigil.judges.llm.replies import Prompt, Reply
from ragvigil.metrics import shapes
from ragvigil.metrics.planning import Job

T = TypeVar("T")
LoopName = Literal["judge", "blocking"]

_STORAGE_THREADS = 32
_STARTING = Lock()


def start(work: Coroutine[Any, Any, T], loop: LoopName = "judge") -> Future[T]:
    with _STARTING:
        return asyncio.run_coroutine_threadsafe(work, _loop(loop, os.getpid()))


async def run_on(loop: LoopName, work: Coroutine[Any, Any, T]) -> T:
    is_here = current_thread().name == f"ragvigil-{loop}"
    return await (work if is_here else asyncio.wrap_future(start(work, loop)))


@cache
def _loop(name: str, process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_STORAGE_THREADS))
    Thread(target=loop.run_forever, name=f"ragvigil-{name}", daemon=True).start()
    return loop


class JudgeLLM(InstructorBaseRagasLLM):
    """Serves one job, and keeps its replies as the evidence."""

    is_async = True

    def __init__(self, judge: LlmJudge, job: Job, scale: Scale, ragas_llm: Any = None) -> None:
        self.replies: list[BaseModel] = []
        self.fault: Exception | None = None
        """The first error, kept since some metrics catch every error and still return a score."""
        self.strictness = 3
        """How often answer relevancy will send its prompt. One request gets all those samples."""
        self.embeddings = JudgeEmbeddings(self)
        self._judge, self._job, self._scale, self._ragas_llm = judge, job, scale, ragas_llm
        self._times_asked: Counter[str] = Counter()

    def generate(self, prompt: str, response_model: type[Reply]) -> Reply:
        return start(self.agenerate(prompt, response_model)).result()

    async def agenerate(self, prompt: str, response_model: type[Reply]) -> Reply:
        return await self._keeping_fault(self._next_reply(prompt, response_model))

    async def samples(self, text: str, response_model: type[BaseModel]) -> list[Any]:
        """Every reply to a prompt. They do not become evidence, and a fault is not kept."""
        job, shape = self._job, shapes.shape_for(response_model)
        prompt = Prompt(
            text=text,
            response_model=response_model,
            shape=shape,
            trace=job.trace,
            scale=self._scale,
        )
        if shape is shapes.FittingQuestion:
            prompt = replace(prompt, samples=self.strictness)
        if shape is shapes.StatementVerdicts and prompt.data.get("context") == "":
            # With no context, no claim is supported, whatever the model knows by itself.
            verdicts = [{"statement": claim, "verdict": 0} for claim in prompt.data["statements"]]
            return [shape.model_validate({"statements": verdicts})]
        if job.trace.retrieved_contexts == [] and prompt.data.get("context") == "":
            if shape is shapes.Usefulness:
                return [shapes.Usefulness(verdict=0)]
            if shape is shapes.Attributions:
                whole = shapes.Attribution(statement=prompt.data["answer"], attributed=0)
                return [shapes.Attributions(classifications=[whole])]
        return await self._judge.ask(prompt, job.model, self._ragas_llm)

    async def embed(self, texts: list[str]) -> list[list[float]]:
        vectors = await self._keeping_fault(self._judge.embed(texts, self._job.trace))
        return list(vectors.tolist())

    async def _keeping_fault(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await run_on("judge", work)
        except Exception as fault:
            self.fault = self.fault or fault
            raise

    async def _next_reply(self, text: str, response_model: type[Reply]) -> Reply:
        replies = await self.samples(text, response_model)
        reply = replies[self._times_asked[text] % len(replies)]
        self._times_asked[text] += 1
        self.replies.append(reply)
        if isinstance(reply, response_model):
            return reply
        return response_model.model_validate(reply.model_dump())


class JudgeEmbeddings(BaseRagasEmbedding):
    def __init__(self, llm: JudgeLLM) -> None:
        super().__init__()
        self._llm = llm
        self._vectors: dict[str, list[float]] = {}

    def embed_texts(self, texts: list[str], **options: Any) -> list[list[float]]:
        return start(self.aembed_texts(texts)).result()

    async def aembed_texts(self, texts: list[str], **options: Any) -> list[list[float]]:
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, await self._llm.embed(new), strict=True))
        return [self._vectors[text] for text in texts]

    def embed_text(self, text: str, **options: Any) -> list[float]:
        return self.embed_texts([text])[0]

    async def aembed_text(self, text: str, **options: Any) -> list[float]:
        return (await self.aembed_texts([text]))[0]

    embed_query, embed_documents = embed_text, embed_texts  # For Ragas's older API.
