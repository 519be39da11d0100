"""What `[privacy] redact` costs in time, and what it does to the local judge's faithfulness.

Real traces are the test splits of RAGTruth QA and MTRAG; only those that redaction changes are
judged, with it and without. To see whether an invented value is still caught, the first context of
RAGTruth traces gains a sentence with a made-up value, and the answer is that sentence:
with the same value, or with another.
"""

import random
import time

import numpy as np

from benchmarks.judged import FIELDS, judged
from benchmarks.local_judge_data import rows_of, trace_of
from benchmarks.report import print_table
from ragvigil.privacy import redacted
from ragvigil.settings.sections import PrivacySettings

ON = PrivacySettings(redact=True)
SETS = ("ragtruth_qa", "mtrag_human")
PLANTED = 45
SENTENCES = [
    lambda rng: f"The help line is ({rng.randint(201, 989)}) 555-01{rng.randint(10, 99)}.",
    lambda rng: f"Questions go to {''.join(rng.sample('abcdefghiklmnop', 7))}@example.org.",
    lambda rng: f"Fees are paid into account number {rng.randint(10**7, 10**8)}.",
]


def faithfulness(rows, redact):
    found = judged(rows, metrics=["faithfulness"], privacy={"redact": redact})
    return np.array([1.0 if one.score is None else one.score for [one] in found])


def on_real_traces(name):
    rows = rows_of(name)
    traces = [trace_of(row) for row in rows]
    redacted(traces[0], ON)  # Loads the libraries.
    start = time.process_time()
    results = [redacted(trace, ON) for trace in traces]
    milliseconds = 1000 * (time.process_time() - start) / len(traces)
    changed = [
        row
        for row, new in zip(rows, results, strict=True)
        if any(row[field] != getattr(new, field) for field in FIELDS)
    ]
    before, after = faithfulness(changed, False), faithfulness(changed, True)
    flips = int(((before < 1) != (after < 1)).sum())
    means = f"{before.mean():.3f}, {after.mean():.3f}"
    return name, len(rows), f"{milliseconds:.2f}", len(changed), means, flips


def with_planted_values(is_invented):
    rng, rows = random.Random(0), []
    for number, row in enumerate(rows_of("ragtruth_qa")[:: 900 // PLANTED]):
        known, invented = (SENTENCES[number % len(SENTENCES)](rng) for _ in range(2))
        first, *others = row["retrieved_contexts"]
        contexts = [f"{first.strip()} {known}", *others]
        answer = invented if is_invented else known
        rows.append(row | {"retrieved_contexts": contexts, "response": answer})
    flagged = (f"{(faithfulness(rows, on) < 1).sum()} of {len(rows)}" for on in (False, True))
    return "An invented value" if is_invented else "The context's value", *flagged


def main():
    header = ["Set", "Traces", "CPU ms a trace", "Changed", "Their mean: before, after", "Flips"]
    print_table("Redaction: real traces", header, map(on_real_traces, SETS))
    header = ["The answer gives", "Flagged", "Flagged when redacted"]
    print_table("Redaction: planted values", header, map(with_planted_values, [False, True]))


if __name__ == "__main__":
    main()
