"""The local judge's speed, beside the obvious way to do its job.

Both judge the faithfulness of RAGTruth QA test answers, one from each question, on one core, and
both are timed in CPU seconds after loading. The baseline runs nli-deberta-v3-xsmall in
transformers, on each sentence against the whole context, and takes every third of those answers.
It needs the `training` extra. Agreement with people is in `benchmarks.local_judge_quality`.
"""

import os
import re
import time
from importlib.util import find_spec

from benchmarks.local_judge_data import LABELLED, rows_of, trace_of
from benchmarks.report import print_table, verdict
from ragvigil.judges.local import LocalJudge
from tests.support import make_trace

BASELINE = "cross-encoder/nli-deberta-v3-xsmall"
METRICS = ("faithfulness", "answer_relevancy", "context_precision")
TARGET = 30


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def judge_seconds(traces, metric):
    judge = LocalJudge()
    judge.examine([(make_trace(response="You can come at seven."), metric)])
    return cpu_seconds(lambda: judge.examine([(trace, metric) for trace in traces]))


def baseline_seconds(traces):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(BASELINE)
    model = AutoModelForSequenceClassification.from_pretrained(BASELINE)

    @torch.inference_mode()
    def judge(some):
        for trace in some:
            parts = re.split(r"(?<=[.!?])\s+|\n+", trace.response)
            sentences = [part for part in parts if len(part.split()) > 2] or [trace.response]
            premises = [" ".join(trace.retrieved_contexts)] * len(sentences)
            options = {"padding": True, "truncation": True, "max_length": 512}
            model(**tokenizer(premises, sentences, return_tensors="pt", **options))

    judge([make_trace()])
    return cpu_seconds(lambda: judge(traces))


def one_answer_per_question():
    """Each of the six models in turn, so that no context, and so no model input, is repeated."""
    rows = sorted(rows_of("ragtruth_qa"), key=lambda row: (row["group"], row["model"]))
    return [trace_of(rows[6 * index + index // 3 % 6]) for index in range(len(rows) // 6)]


def main():
    if not LABELLED.is_dir():
        print("\nThe local judge's speed was not measured: ../shared/labelled is absent.")
        return
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    traces = one_answer_per_question()
    seconds = {metric: judge_seconds(traces, metric) for metric in METRICS}
    rates = {f"Local judge, {metric}": len(traces) / each for metric, each in seconds.items()}
    rates["Local judge, all three"] = len(traces) / sum(seconds.values())
    rows = [[title, f"{rate:.1f}", ""] for title, rate in rates.items()]
    if find_spec("transformers") and find_spec("torch"):
        baseline = len(traces[::3]) / baseline_seconds(traces[::3])
        ratio = rates["Local judge, faithfulness"] / baseline
        rows[0][2] = f"{ratio:.0f} times the baseline; target {TARGET}: {verdict(ratio >= TARGET)}"
        rows.append(["Baseline, faithfulness", f"{baseline:.2f}", ""])
    else:
        rows.append(["Baseline, faithfulness", "not run", "needs the `training` extra"])
    print_table("The local judge's speed", ["Judge", "Traces per CPU second", ""], rows)


if __name__ == "__main__":
    main()
