"""What LLM judging costs, beside stock `ragas.evaluate()`.

160 traces drawn at random from the test split of RAGTruth QA get the three reference-free metrics,
with 16 workers. The judge is the loopback stand-in of the tests: it honours `n`, and takes 0.5 s
for a chat reply and no time for embeddings. So this measures protocol and cost, never quality, and
its replies are shorter than a real model's.

Stock Ragas and ragvigil each run in a process apart from the stand-in, and are timed after one
trace has warmed them up. ragvigil stores its replies in a folder, as it does in a run. Stock Ragas
gets its embeddings from the server; ragvigil is measured that way, and the compact prompt also
with the default local MiniLM.
"""

import gzip
import json
import logging
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

from benchmarks.report import options, print_table, verdict
from ragvigil.metrics import Scorer
from ragvigil.settings.judge import ScoringSettings
from tests.support import SHARED, make_trace
from tests.support.stand_in import StandIn
from tests.support.stand_in_stock import stock_scores

WORKERS = 16
DELAY = 0.5
DATA = SHARED / "labelled" / "ragtruth_qa.jsonl.gz"


@dataclass
class Cost:
    """For one trace."""

    requests: float
    prompt: float
    schema: float
    reply: float
    seconds: float
    cpu_ms: float

    @property
    def rate(self):
        return 1 / self.seconds


def load_traces(count):
    with gzip.open(DATA) as lines:
        rows = [row for row in map(json.loads, lines) if row["split"] == "test"]
    fields = ("user_input", "retrieved_contexts", "response")
    chosen = random.Random(0).sample(rows, count)
    return [make_trace(**{name: row[name] for name in fields}) for row in chosen]


def score(traces, base_url, judge):
    """Seconds of wall time and of CPU. With no `judge` settings, stock Ragas scores."""
    with tempfile.TemporaryDirectory() as output:
        wall, cpu = time.perf_counter(), time.process_time()
        if judge is None:
            # Stock's clients complain, when they are collected, that their loop is closed.
            logging.getLogger("asyncio").setLevel(logging.CRITICAL)
            stock_scores(traces, base_url, WORKERS)
        else:
            settings = ScoringSettings(judge={"model": "judge", "base_url": base_url} | judge)
            with Scorer(settings, output) as scorer:
                results = scorer.score(traces)
            assert all(j.status != "failed" for result in results for j in result)
        return time.perf_counter() - wall, time.process_time() - cpu


def measure(client, traces, judge=None):
    with StandIn() as server:
        client.submit(score, [make_trace()], server.base_url, judge).result()
    with StandIn(delay=DELAY) as server:
        seconds, cpu = client.submit(score, traces, server.base_url, judge).result()
    chats = server.chat_requests
    formats = [chat.body["response_format"] for chat in chats if "response_format" in chat.body]
    totals = (
        len(chats),
        sum(len(chat.prompt) for chat in chats),
        sum(len(json.dumps(each, separators=(",", ":"))) for each in formats),
        server.reply_characters,
        seconds,
        1000 * cpu,
    )
    return Cost(*(total / len(traces) for total in totals))


def print_costs(stock, remote, local, count):
    def row(name, figure, ours=remote):
        return [name, figure(stock), *map(figure, ours)]

    rows = [
        row("Chat requests", lambda cost: f"{cost.requests:.2f}"),
        row("Prompt characters", lambda cost: f"{cost.prompt:,.0f}"),
        row("Response schema characters", lambda cost: f"{cost.schema:,.0f}"),
        row("Reply characters", lambda cost: f"{cost.reply:,.0f}"),
        row("Traces/s", lambda cost: f"{cost.rate:.1f}"),
        row("Client CPU, ms", lambda cost: f"{cost.cpu_ms:.1f}"),
        ["Traces/s, local embeddings", "", "", f"{local.rate:.1f}"],
        ["Client CPU, local embeddings, ms", "", "", f"{local.cpu_ms:.1f}"],
    ]
    header = ["Per trace", "Stock", '`prompts = "ragas"`', '`prompts = "compact"`']
    print_table(f"LLM judge: cost on {count} traces, against a stand-in", header, rows)


def print_targets(stock, remote, local):
    def at_most(name, share, most):
        return [name, f"at most {most:.0%}", f"{share:.1%}", verdict(share <= most)]

    def at_least(name, share, least):
        return [name, f"at least {least:.0%}", f"{share:.0%}", verdict(share >= least)]

    ragas, compact = remote
    allowed = WORKERS / DELAY / ragas.requests
    compact_characters = compact.prompt + compact.schema
    rows = [
        at_most("ragas: chat requests, of stock's", ragas.requests / stock.requests, 1),
        at_least("ragas: traces/s, of what the workers allow", ragas.rate / allowed, 0.9),
        ["compact: chat requests", 1, f"{compact.requests:.2f}", verdict(compact.requests <= 1)],
        at_most("compact: prompt and schema, of stock's", compact_characters / stock.prompt, 1 / 6),
        at_least("compact: traces/s, of stock's", compact.rate / stock.rate, 6),
        at_least("compact: the same, local embeddings", local.rate / stock.rate, 6),
    ]
    print_table("LLM judge: targets", ["Measure", "Target", "Measured", ""], rows)


def main(traces):
    if not DATA.exists():
        raise SystemExit(f"This benchmark needs RAGTruth QA in {DATA}.")
    chosen = load_traces(traces)
    with ProcessPoolExecutor(1, get_context("spawn")) as client:
        stock = measure(client, chosen)
    with ProcessPoolExecutor(1, get_context("spawn")) as client:
        kinds = [("ragas", "embedder"), ("compact", "embedder"), ("compact", "local")]
        judges = ({"prompts": p, "embedding_model": m, "max_workers": WORKERS} for p, m in kinds)
        *remote, local = (measure(client, chosen, judge) for judge in judges)
    print_costs(stock, remote, local, traces)
    print_targets(stock, remote, local)


if __name__ == "__main__":
    main(**options(__doc__, traces=160))
