"""The handling of text costs no more than its size warrants, whatever its shape.

The caps are far above what linear work needs, and far below what quadratic work would.
"""

import json
import random
import subprocess
import sys
import time

import pytest

from ragvigil.judges.local.language import foreign_language
from ragvigil.judges.local.networks import Networks
from ragvigil.judges.local.pairs import Exchange, Question, answer_pair, check_of, context_pair
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.retrieval import usefulness_features
from ragvigil.judges.local.statements import statements_of
from tests.support import ROOT

SIZE = 100_000
PIECES = [
    *["a", "The ", "word ", "7", "1,", ".", ". ", "\n", "\n\n", " ", "|", "|-", "- ", "> ", "#"],
    *["*", "_", "`", "```", "[", "](", "[1", "(", "<", "<b ", "&", "&#", "/", "{", '"', "\0"],
    *["passage ", "\u4ed3", "\u3002", "\u3010", "\u0915\u093f", "\u0301", "\ud83d", "</think"],
]


def awkward_texts():
    rows = SIZE // 16
    yield "| " + "header " * (SIZE // 14) + "| b |\n|-|-|\n" + "| 1 | 2 |\n" * rows
    yield "|a" * rows + "|\n" + "|-" * rows + "|\n" + "|word " * rows + "|"
    yield ("|a" * 256 + "|\n" + "|-" * 256 + "|\n" + "x\n" * 256 + "\n") * (SIZE // 1500)
    yield json.dumps({"key " * (SIZE // 8): [{"n": n} for n in range(rows)]})
    yield "[" * SIZE
    rng = random.Random(0)
    for _ in range(25):
        unit = "".join(rng.choices(PIECES, k=rng.randint(1, 3)))
        yield unit * (SIZE // len(unit))


def handle(text):
    question, contexts = Question.following([text], text), Contexts([text])
    statements = statements_of(text)
    foreign_language(text)
    pairs = [answer_pair(question, statements), context_pair(question, contexts)]
    pairs += [check_of(each, question, contexts, room=60).pair for each in statements[:20]]
    assert all(len(pair.first) + len(pair.second) < 2000 for pair in pairs)


@pytest.mark.skipif(sys.platform != "linux", reason="Peak memory is read from /proc")
def test_no_text_costs_more_than_its_size_warrants():
    code = r"""
import re, resource, time
from tests.local_judge.test_costs import awkward_texts, handle

resource.setrlimit(resource.RLIMIT_CPU, (150, 150))
for text in awkward_texts():
    started = time.process_time()
    handle(text)
    assert time.process_time() - started < 15, ascii(text[:20])
assert int(re.search(r"VmHWM:\s+(\d+) kB", open("/proc/self/status").read())[1]) < 700_000
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_many_statements_are_not_each_compared_with_many_contexts():
    texts = [f"Gate {n} of the depot opens at {n % 12} on weekdays." for n in range(4000)]
    question, answer, started = Question("When does it open?"), " ".join(texts), time.process_time()
    contexts = Contexts(texts)
    assert all(check_of(each, question, contexts, 60).evidence for each in statements_of(answer))
    usefulness_features([Exchange(question, answer, texts)], Networks(), lambda row: False)
    assert time.process_time() - started < 30
