"""One checked reply for one question: from this batch, from the store, or else from the server."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import orjson
from pydantic import ValidationError

from ragvigil.judgement import Usage
from ragvigil.judges import local
from ragvigil.judges.llm import REVISION
from ragvigil.judges.llm.client import Client, Completion
from ragvigil.judges.llm.dialect import Chat
from ragvigil.judges.llm.faults import BadReply, Failed, TooLong
from ragvigil.judges.llm.replies import Reply, read_reply, schema_of
from ragvigil.judges.llm.reply_store import ReplyStore
from ragvigil.judges.llm.transport import CHARACTERS_PER_TOKEN
from ragvigil.settings.judge import LOCAL, JudgeSettings
from ragvigil.trace import digest

T = TypeVar("T")

_MOST_REASKS = 2
_SPARE_REPLY_TOKENS = 512
_SAMPLING_TEMPERATURE = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Question(Generic[Reply]):
    model: str
    prompt: str
    shape: type[Reply]
    guess: dict[str, Any]
    """A reply of likely length. It sizes the room for the real one, and stands in estimates."""
    check: Callable[[Reply], object] = lambda reply: None
    """Raises BadReply for a reply that has the right shape and still cannot be right."""
    samples: int = 1

    @property
    def likely_tokens(self) -> int:
        return len(orjson.dumps(self.guess)) // CHARACTERS_PER_TOKEN


class Asker(ABC):
    """Asks nothing twice. Subclasses say what happens when a reply is not at hand."""

    def __init__(self, settings: JudgeSettings, store: ReplyStore | None, usage: Usage) -> None:
        self._settings = settings
        self._store = store
        self._usage = usage
        self._asked: dict[str, asyncio.Task[Any]] = {}

    async def ask(self, question: Question[Reply]) -> Reply:
        return (await self.sample(question))[0]

    async def sample(self, question: Question[Reply]) -> list[Reply]:
        parameters = sorted(self._settings.parameters.items())
        key = digest(REVISION, question.model, parameters, question.samples, question.prompt)
        return await self._once(key, lambda: self._sample(key, question))

    async def similarity(self, question: str, others: list[str]) -> float:
        """The mean cosine between a question and the others, or 0 if that is negative."""
        key = digest(REVISION, self._settings.embedding_model, question, others)
        return await self._once(key, lambda: self._similarity(key, [question, *others]))

    def end_batch(self) -> None:
        for task in self._asked.values():
            task.cancel()
        self._asked.clear()

    @abstractmethod
    async def _buy(self, key: str, question: Question[Reply], replies: list[Reply]) -> None:
        """Add to `replies` until there are as many as the question asks for."""

    @abstractmethod
    async def _compare(self, key: str, texts: list[str]) -> float: ...

    def _once(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(work())
        return self._asked[key]

    async def _sample(self, key: str, question: Question[Reply]) -> list[Reply]:
        try:
            replies = [question.shape.model_validate(r) for r in await self._read(key) or []]
            for reply in replies:
                question.check(reply)
        except (BadReply, TypeError, ValidationError):
            replies = []
        self._usage.cached_replies += bool(replies)
        if len(replies) < question.samples:
            await self._buy(key, question, replies)
        return replies

    async def _similarity(self, key: str, texts: list[str]) -> float:
        if self._settings.embedding_model != LOCAL:
            stored = await self._read(key)
            if isinstance(stored, float):
                self._usage.cached_replies += 1
                return stored
        return await self._compare(key, texts)

    async def _read(self, key: str) -> Any:
        return await asyncio.to_thread(self._store.read, key) if self._store else None


class Estimator(Asker):
    """Counts what would be bought, and carries on with the guess."""

    async def _buy(self, key: str, question: Question[Reply], replies: list[Reply]) -> None:
        missing = question.samples - len(replies)
        characters = len(question.prompt) + len(orjson.dumps(schema_of(question.shape)))
        self._usage.requests += 1
        self._usage.prompt_tokens += characters // CHARACTERS_PER_TOKEN
        self._usage.completion_tokens += missing * question.likely_tokens
        replies += [question.shape.model_validate(question.guess)] * missing

    async def _compare(self, key: str, texts: list[str]) -> float:
        if self._settings.embedding_model != LOCAL:
            self._usage.requests += 1
            self._usage.prompt_tokens += sum(map(len, texts)) // CHARACTERS_PER_TOKEN
        return 1.0


class Buyer(Asker):
    """Asks the server, asks again after a bad reply, and stores the good ones."""

    def __init__(
        self, settings: JudgeSettings, store: ReplyStore | None, usage: Usage, client: Client
    ) -> None:
        super().__init__(settings, store, usage)
        self._client = client
        self._spare_tokens: dict[str, int] = {}
        self._embedder = ThreadPoolExecutor(1)

    async def _buy(self, key: str, question: Question[Reply], replies: list[Reply]) -> None:
        reasks = min(self._settings.max_retries, _MOST_REASKS)
        spare = self._spare_tokens.get(question.model, _SPARE_REPLY_TOKENS)
        room = first_room = min(spare + 3 * question.likely_tokens, self._settings.max_reply_tokens)
        note = ""
        while missing := question.samples - len(replies):
            completions = await self._client.chat(_chat(question, note, missing, room))
            good, problem = _sort_out(completions[:missing], question)
            if good:
                replies += good
                await self._write(key, [reply.model_dump() for reply in replies])
            elif any(completion.is_cut for completion in completions):
                room = self._more_room(room)
            elif reasks:
                reasks -= 1
                note = f"An earlier reply {problem}. Reply with only the JSON asked for.\n\n"
            else:
                raise Failed(f"The judge's reply {problem}.")
        if room > first_room:
            # A model that reasons first will need that room for other questions too.
            self._spare_tokens[question.model] = max(spare, room // 2)

    def _more_room(self, room: int) -> int:
        if room >= self._settings.max_reply_tokens:
            raise TooLong(
                "The judge's reply was cut short, even with the most room. "
                "Raise judge.max_reply_tokens, or use a model with a larger context."
            )
        return min(4 * room, self._settings.max_reply_tokens)

    async def _compare(self, key: str, texts: list[str]) -> float:
        if self._settings.embedding_model == LOCAL:
            vectors = await asyncio.get_running_loop().run_in_executor(
                self._embedder, local.embed, texts, self._settings.models_dir
            )
            return _mean_cosine(vectors, len(texts))
        similarity = _mean_cosine(await self._client.embed(texts), len(texts))
        await self._write(key, similarity)
        return similarity

    async def _write(self, key: str, value: object) -> None:
        if self._store:
            await asyncio.to_thread(self._store.write, key, value)


def _chat(question: Question[Reply], note: str, samples: int, room: int) -> Chat:
    return Chat(
        model=question.model,
        prompt=note + question.prompt,
        schema=schema_of(question.shape),
        samples=samples,
        temperature=_SAMPLING_TEMPERATURE if question.samples > 1 or note else 0.0,
        reply_tokens=room,
    )


def _sort_out(
    completions: list[Completion], question: Question[Reply]
) -> tuple[list[Reply], str | None]:
    """The replies that pass the checks, and what was wrong with one that did not."""
    good, problem = [], None
    for completion in completions:
        try:
            if completion.is_refused:
                raise BadReply("was a refusal")
            if completion.is_cut:
                raise BadReply("was cut short")
            reply = read_reply(completion.text, question.shape)
            question.check(reply)
            good.append(reply)
        except BadReply as bad:
            problem = str(bad)
    return good, problem


def _mean_cosine(vectors: Any, count: int) -> float:
    try:
        matrix = np.asarray(vectors, dtype=np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or len(matrix) != count:
        raise Failed("The embedding model did not give one vector for each text.")
    lengths = np.linalg.norm(matrix, axis=1)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise Failed("The embedding model gave a zero vector, or one that is not finite.")
    cosines = matrix[1:] @ matrix[0] / (lengths[1:] * lengths[0])
    return float(np.clip(cosines.mean(), 0, 1))
