"""The mappings in docs/sources.md read the records that they are given for."""

import re
import tomllib

import pytest

from ragvigil.sources.names import USUAL_NAMES
from ragvigil.sources.other_names import OTHER_NAMES
from tests.sources.reading import ROW, content, read_rows
from tests.support import ROOT

PAGE = (ROOT / "docs" / "sources.md").read_text(encoding="utf-8")
QUESTION, CONTEXTS, ANSWER = ROW.values()
PASSAGES = [{"content": {"text": text}} for text in CONTEXTS]


def said(role, text):
    return {"role": role, "content": [{"text": text}]}


RECORDS = {
    "evaluation datasets": {
        "conversationTurns": [
            {
                "prompt": said("user", QUESTION),
                "output": {"text": ANSWER, "retrievedPassages": {"retrievalResults": PASSAGES}},
            }
        ]
    },
    "RetrieveAndGenerate": {
        "input": {"text": QUESTION},
        "output": {"text": ANSWER},
        "citations": [{"retrievedReferences": [passage]} for passage in PASSAGES],
    },
    "Converse API": {
        "requestId": "1",
        "input": {"inputBodyJson": {"messages": [said("user", QUESTION)]}},
        "output": {"outputBodyJson": {"output": {"message": said("assistant", ANSWER)}}},
    },
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_bedrock_recipe(name):
    fields = tomllib.loads(re.search(rf"{name}.*?```toml(.*?)```", PAGE, re.DOTALL)[1])["fields"]
    [trace] = read_rows(RECORDS[name], fields=fields)
    contexts = CONTEXTS if "contexts_field" in fields else None
    assert content(trace) == ROW | {"retrieved_contexts": contexts}


@pytest.mark.parametrize("field", ["user_input", "response", "retrieved_contexts", "reference"])
def test_the_page_lists_the_usual_names_in_order(field):
    assert ", ".join(f"`{name}`" for name in USUAL_NAMES[field]) in PAGE
    assert ", ".join(f"`{name}`" for name in OTHER_NAMES[field]) in PAGE
