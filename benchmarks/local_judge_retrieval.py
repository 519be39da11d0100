"""The local judge's metrics other than faithfulness, on real questions and passages.

Context relevance is measured against people's labels, a passage at a time on TREC DL and a
question at a time on NoMIRACL. No labels exist for the other metrics, so they are measured by
telling a turn's own answer or passages from those of another turn of the same MTRAG conversation.
The other turn sometimes fits too, so a perfect judge would score under 100.
"""

import random
from collections import defaultdict

import numpy as np

from benchmarks.local_judge_data import auroc, balanced_accuracy, examine, rows_of, trace_of
from benchmarks.report import print_table
from ragvigil.judges.evidence import Claims, Skip


def turns_and_others():
    """Each answered MTRAG turn, and another of its conversation that shares no passage with it."""
    rng, conversations = random.Random(0), defaultdict(list)
    for row in rows_of("mtrag_human"):
        if row["model"] == "reference" and row["answerability"] == "ANSWERABLE":
            conversations[row["group"]].append(row)
    for turns in conversations.values():
        for turn in turns:
            own = set(turn["retrieved_contexts"])
            if others := [each for each in turns if own.isdisjoint(each["retrieved_contexts"])]:
                yield turn, rng.choice(others)


def answer_relevancy(pairs):
    own = examine("answer_relevancy", [trace_of(turn) for turn, _ in pairs])
    swapped = [trace_of(turn, response=other["response"]) for turn, other in pairs]
    return [_values(each, "similarity") for each in (own, examine("answer_relevancy", swapped))]


def context_precision(pairs):
    mixed = [
        trace_of(turn, retrieved_contexts=turn["retrieved_contexts"] + other["retrieved_contexts"])
        for turn, other in pairs
    ]
    own, others = [], []
    for (turn, _), found in zip(pairs, examine("context_precision", mixed), strict=True):
        strengths, count = _values(found.contexts, "strength"), len(turn["retrieved_contexts"])
        own += strengths[:count]
        others += strengths[count:]
    return own, others


def context_recall(pairs):
    def recalls(sources):
        traces = [
            trace_of(turn, reference=turn["reference"], retrieved_contexts=of["retrieved_contexts"])
            for (turn, _), of in zip(pairs, sources, strict=True)
        ]
        found = [each for each in examine("context_recall", traces) if isinstance(each, Claims)]
        return [np.mean(_values(each.claims, "supported")) for each in found]

    return recalls([turn for turn, _ in pairs]), recalls([other for _, other in pairs])


def trec_relevance():
    passages = [
        (trace_of(row, retrieved_contexts=[context]), relevant)
        for row in rows_of("trec_dl")[::8]
        for context, relevant in zip(
            row["retrieved_contexts"], row["context_relevant"], strict=True
        )
    ]
    return _strengths_by_label(passages)


def nomiracl_relevance():
    english = [row for row in rows_of("nomiracl") if row["language"] == "en"]
    return _strengths_by_label([(trace_of(row), row["any_context_relevant"]) for row in english])


def _strengths_by_label(labelled):
    return [
        _values(
            examine("context_relevance", [t for t, label in labelled if label == wanted]),
            "strength",
        )
        for wanted in (True, False)
    ]


def _values(findings, field):
    return [getattr(each, field) for each in findings if not isinstance(each, Skip)]


def main():
    pairs = list(turns_and_others())
    measured = {
        ("Answer relevancy", "MTRAG answers, swapped"): answer_relevancy(pairs),
        ("Context precision", "MTRAG passages, mixed"): context_precision(pairs),
        ("Context recall", "MTRAG passages, swapped"): context_recall(pairs),
        ("Context relevance", "TREC DL, every eighth list"): trec_relevance(),
        ("Context relevance", "NoMIRACL, English"): nomiracl_relevance(),
    }
    table = []
    for titles, (right, wrong) in measured.items():
        scores = np.array(right + wrong)
        truth = np.arange(len(scores)) < len(right)
        means = [f"{np.mean(each):.2f} ({len(each)})" for each in (right, wrong)]
        accuracy = balanced_accuracy(truth, scores >= 0.5)
        table.append([*titles, *means, f"{accuracy:.1f}", f"{auroc(truth, scores):.2f}"])
    header = ["Metric", "Test", "Mean when right", "When wrong", "Balanced accuracy", "AUROC"]
    print_table("The other metrics", header, table)
