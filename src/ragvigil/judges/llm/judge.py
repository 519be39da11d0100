"""A checked reply to a prompt: from this batch, from the store, or else from the server."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel

from ragvigil.errors import RunError
from ragvigil.judgement import Usage
from ragvigil.judges import local
from ragvigil.judges.llm import REVISION
from ragvigil.judges.llm.budget import Budget
from ragvigil.judges.llm.client import Chat, Client, Completion
from ragvigil.judges.llm.faults import BadReply, Failed, TooLong
from ragvigil.judges.llm.replies import Prompt, Shape, likely_reply, read_reply, schema_of
from ragvigil.judges.llm.reply_store import ReplyStore
from ragvigil.judges.llm.transport import CHARACTERS_PER_TOKEN, Transport
from ragvigil.settings.judge import LOCAL, JudgeSettings
from ragvigil.trace import Trace, digest

T = TypeVar("T")
Vectors = NDArray[np.float32]

_MOST_REASKS = 2
_SPARE_REPLY_TOKENS = 512
_SAMPLING_TEMPERATURE = 0.3
_LOCAL_EMBEDDER = ThreadPoolExecutor(1)


class LlmJudge:
    """Its coroutines all run on one event loop. With no `output`, nothing is stored."""

    def __init__(
        self, settings: JudgeSettings, output: str | None, usage: Usage, keeps_replies: bool = True
    ) -> None:
        self.budget = Budget(settings.daily_tokens, output)
        self._settings = settings
        self._usage = usage
        self._store = ReplyStore(output) if output and keeps_replies else None
        self._client = Client(settings, Transport(settings, self.budget, usage))
        self._spare_tokens: dict[str, int] = {}
        self._asked: dict[object, asyncio.Task[Any]] | None = None

    async def start_batch(self) -> None:
        self._asked = {}
        await self.budget.refresh()

    async def end_batch(self) -> None:
        """After this, no request is sent until the next batch starts."""
        tasks, self._asked = (self._asked or {}).values(), None
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.to_thread(self.budget.record)

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, prompt: Prompt, model: str, ragas_llm: Any = None) -> list[BaseModel]:
        """A reply for each sample. A Ragas LLM, if given, takes the place of the server."""
        parameters = sorted(self._settings.parameters.items())
        key = digest(REVISION, model, parameters, prompt.samples, _with_schema(prompt))
        await self._link(prompt.trace, key)
        return await self._once(
            (key, prompt.shape), lambda: self._stored_or_bought(key, prompt, model, ragas_llm)
        )

    async def embed(self, texts: list[str], trace: Trace) -> Vectors:
        key = digest(REVISION, self._settings.embedding_model, texts)
        if self._settings.embedding_model == LOCAL:
            return await self._once(key, lambda: self._embed_locally(texts))
        await self._link(trace, key)
        return await self._once(key, lambda: self._stored_or_bought_vectors(key, texts))

    async def _once(self, key: object, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._asked is None:
            raise RunError("Scoring has stopped.")
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(work())
        task: asyncio.Task[T] = self._asked[key]
        return await asyncio.shield(task)

    async def _stored_or_bought(
        self, key: str, prompt: Prompt, model: str, ragas_llm: Any
    ) -> list[BaseModel]:
        replies: list[BaseModel] = []
        stored = await self._read(key) or []
        with suppress(BadReply, TypeError, ValueError):
            replies = [_checked(prompt.shape.model_validate(reply), prompt) for reply in stored]
        self._usage.cached_replies += bool(replies)
        if len(replies) < prompt.samples:
            await self._buy(key, prompt, replies, model, ragas_llm)
        return replies

    async def _buy(
        self, key: str, prompt: Prompt, replies: list[BaseModel], model: str, ragas_llm: Any
    ) -> None:
        """Add to `replies` until there are enough. A bad reply is asked for again."""
        reasks = min(self._settings.max_retries, _MOST_REASKS)
        spare = self._spare_tokens.get(model, _SPARE_REPLY_TOKENS)
        likely = _tokens_of(likely_reply(prompt))
        room = first_room = min(spare + 3 * likely, self._settings.max_reply_tokens)
        note = ""
        while missing := prompt.samples - len(replies):
            chat = Chat(
                model=model,
                prompt=note + _with_schema(prompt),
                schema=schema_of(prompt.shape),
                response_model=prompt.response_model,
                samples=missing,
                temperature=_SAMPLING_TEMPERATURE if prompt.samples > 1 or note else 0.0,
                reply_tokens=room,
            )
            completions = await self._client.chat(chat, ragas_llm)
            good, problem = _good_replies(completions[:missing], prompt)
            if good:
                replies += good
                await self._write(key, [r.model_dump(mode="json", by_alias=True) for r in replies])
            elif any(completion.is_cut for completion in completions):
                room = self._more_room(room)
            elif reasks:
                reasks -= 1
                note = f"An earlier reply {problem}. Reply with only the JSON asked for.\n\n"
            else:
                raise Failed(f"The judge's reply {problem}.")
        if room > first_room:
            # A model that reasons first will need that room for other prompts too.
            self._spare_tokens[model] = max(spare, room // 2)

    def _more_room(self, room: int) -> int:
        if room >= self._settings.max_reply_tokens:
            raise TooLong(
                "The judge's reply was cut short, even with the most room. "
                "Raise judge.max_reply_tokens, or use a model with a larger context."
            )
        return min(4 * room, self._settings.max_reply_tokens)

    async def _embed_locally(self, texts: list[str]) -> Vectors:
        vectors = _LOCAL_EMBEDDER.submit(local.embed, texts, self._settings.models_dir)
        return _checked_vectors(await asyncio.wrap_future(vectors), len(texts))

    async def _stored_or_bought_vectors(self, key: str, texts: list[str]) -> Vectors:
        stored = await self._read(key)
        with suppress(Failed, TypeError, ValueError):
            flat = np.frombuffer(b64decode(stored), "<f4")
            vectors = _checked_vectors(flat.reshape(len(texts), -1), len(texts))
            self._usage.cached_replies += 1
            return vectors
        return await self._buy_vectors(key, texts)

    async def _buy_vectors(self, key: str, texts: list[str]) -> Vectors:
        vectors = _checked_vectors(await self._client.embed(texts), len(texts))
        await self._write(key, b64encode(vectors.tobytes()).decode())
        return vectors

    async def _link(self, trace: Trace, key: str) -> None:
        if store := self._store:
            pair = trace.key, key
            await self._once(pair, lambda: asyncio.to_thread(store.link, *pair))

    async def _read(self, key: str) -> Any:
        return await asyncio.to_thread(self._store.read, key) if self._store else None

    async def _write(self, key: str, value: object) -> None:
        if self._store:
            await asyncio.to_thread(self._store.write, key, value)


class DryRun(LlmJudge):
    """Counts the requests and tokens, and makes up a likely reply. It sends and writes nothing."""

    async def _buy(
        self, key: str, prompt: Prompt, replies: list[BaseModel], model: str, ragas_llm: Any
    ) -> None:
        missing, likely = prompt.samples - len(replies), likely_reply(prompt)
        self._usage.requests += 1
        self._usage.prompt_tokens += len(prompt.text) // CHARACTERS_PER_TOKEN
        self._usage.prompt_tokens += _tokens_of(schema_of(prompt.shape))
        self._usage.completion_tokens += missing * _tokens_of(likely)
        try:
            replies += [prompt.shape.model_validate(likely)] * missing
        except ValueError:
            raise Failed("No likely reply can be made up, so the estimate ends here.") from None

    async def _buy_vectors(self, key: str, texts: list[str]) -> Vectors:
        self._usage.requests += 1
        self._usage.prompt_tokens += _tokens_of(texts)
        return await self._embed_locally(texts)

    async def _embed_locally(self, texts: list[str]) -> Vectors:
        return np.ones((len(texts), 1), np.float32)

    async def _link(self, trace: Trace, key: str) -> None:
        pass


def _tokens_of(value: object) -> int:
    return len(orjson.dumps(value)) // CHARACTERS_PER_TOKEN


def _with_schema(prompt: Prompt) -> str:
    """Ragas's prompts describe their reply. A user's may not, and servers may ignore schemas."""
    if prompt.data:
        return prompt.text
    schema = orjson.dumps(prompt.shape.model_json_schema()).decode()
    return f"Reply with only a JSON object that has this schema: {schema}\n\n{prompt.text}"


def _checked(reply: BaseModel, prompt: Prompt) -> BaseModel:
    return reply.checked(prompt) if isinstance(reply, Shape) else reply


def _good_replies(completions: list[Completion], prompt: Prompt) -> tuple[list[BaseModel], str]:
    """The replies that pass the checks, and what was wrong with one that did not."""
    good, problem = [], ""
    for completion in completions:
        try:
            if completion.is_refused:
                raise BadReply("was a refusal")
            if completion.is_cut:
                raise BadReply("was cut short")
            good.append(_checked(read_reply(completion.text, prompt.shape), prompt))
        except BadReply as bad:
            problem = str(bad)
    return good, problem


def _checked_vectors(vectors: Any, count: int) -> Vectors:
    try:
        matrix: Vectors = np.asarray(vectors, dtype="<f4")
    except (TypeError, ValueError):
        matrix = np.empty(0, np.float32)
    if matrix.ndim != 2 or len(matrix) != count:
        raise Failed("The embedding model did not give one vector for each text.")
    if not (np.isfinite(matrix).all() and matrix.any(axis=1).all()):
        raise Failed("The embedding model gave a zero vector, or one that is not finite.")
    return matrix
