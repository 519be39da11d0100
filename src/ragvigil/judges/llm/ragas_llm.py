"""A user's Ragas LLM, in the place of a server."""

import asyncio
from typing import Any

from langchain_core.prompt_values import StringPromptValue
from pydantic import BaseModel

from ragvigil.errors import print_if_debugging
from ragvigil.judges.llm import faults
from ragvigil.judges.llm.server import Json, Server


class _Probe(BaseModel):
    reply: str


class RagasLlmServer(Server):
    """It chooses its own temperature and reply limit, and does not say how many tokens it used."""

    name = "The Ragas LLM"
    model_setting, url_setting, key_setting = "its model", "its base_url", "its key"
    retries_by_itself = True

    def __init__(self, llm: Any) -> None:
        self._llm = llm

    async def send(self, body: Json, response_model: type[BaseModel] | None) -> Json:
        text, fault = "(unreadable)", None
        try:
            text = await self._generate(body["messages"][0]["content"], response_model or _Probe)
        except Exception as error:
            fault = self._fault_behind(error)
        if fault:
            raise fault
        return {"choices": [{"message": {"content": text}}]}

    async def _generate(self, prompt: str, response_model: type[BaseModel]) -> str:
        if hasattr(self._llm, "agenerate_text"):  # Ragas's older API, such as LangchainLLMWrapper.
            result = await self._llm.agenerate_text(StringPromptValue(text=prompt), n=1)
            return str(result.generations[0][0].text)
        if getattr(self._llm, "is_async", True):
            reply = await self._llm.agenerate(prompt, response_model)
        else:
            reply = await asyncio.to_thread(self._llm.generate, prompt, response_model)
        return str(reply.model_dump_json(warnings=False))

    def _fault_behind(self, error: Exception) -> Exception | None:
        """None for a reply that could not be parsed. Names match any vendor's client."""
        for cause in faults.causes_of(error):
            kind = type(cause).__name__
            status = getattr(cause, "status_code", getattr(cause, "code", None))
            if isinstance(status, int) and status >= 300:
                return self._fault(status, str(cause), getattr(cause, "response", None))
            if "Connect" in kind or "Timeout" in kind:
                return faults.connection_fault(cause)
            if kind == "IncompleteOutputException":
                return faults.Failed("The Ragas LLM's reply was cut short. Raise its max_tokens.")
            if kind in ("ValidationError", "JSONDecodeError", "ResponseParsingError"):
                return None
        print_if_debugging(error)
        return faults.RetryLater("fault", f"The Ragas LLM raised {type(error).__name__}.")
