"""How well the local judge, with default settings, agrees with people. About eight CPU minutes.

Faithfulness: an answer is flagged when any of its claims is unsupported, and F1 is that of
finding the answers that people labelled unfaithful. A short answer has at most 40 words.

Context relevance is measured against people's labels, a passage at a time on TREC DL and a
question at a time on NoMIRACL. No labels exist for the other metrics, so they are measured by
telling a turn's own answer or passages from those of another turn of the same MTRAG conversation.
The other turn sometimes fits too, so a perfect judge would score under 100.
"""

import random
from collections import defaultdict

import numpy as np

from benchmarks.local_judge_data import (
    LABELLED,
    auroc,
    balanced_accuracy,
    f1,
    least_support,
    rows_of,
    trace_of,
    with_interval,
)
from benchmarks.report import print_table, verdict
from ragvigil.judges.evidence import Claims, Skip
from ragvigil.judges.local import LocalJudge

SETS = {
    "RAGTruth QA": "ragtruth_qa",
    "MTRAG": "mtrag_human",
    "RAGTruth summaries": "ragtruth_summary",
    "WiCE": "wice",
    "ExpertQA": "expertqa_claims",
    "RAGTruth data-to-text": "ragtruth_data2txt",
}
TRANSFER = ("MTRAG", "RAGTruth summaries", "WiCE")
SHORT_WORDS = 40
FULLY_RELEVANT = 0.75
"""The strength from which the judge gives its top rating."""

judge = LocalJudge()


def examine(metric, traces):
    return judge.examine([(trace, metric) for trace in traces])


def faithfulness():
    table, by_length, results = [], [], {}
    for title, name in SETS.items():
        rows = [row for row in rows_of(name) if row["faithful"] is not None]
        support = np.array(
            [least_support(each) for each in examine("faithfulness", map(trace_of, rows))]
        )
        truth = np.array([not row["faithful"] for row in rows])
        results[title] = truth, flagged = truth, support < judge.claim_threshold
        groups = [row["group"] for row in rows]
        figures = [with_interval(each, truth, flagged, groups) for each in (f1, balanced_accuracy)]
        shares = [f"{each.mean():.0%}" for each in (truth, flagged)]
        table.append([title, len(rows), *shares, *figures, f"{auroc(truth, -support):.2f}"])
        short = np.array([len(row["response"].split()) <= SHORT_WORDS for row in rows])
        by_length.append([title, *(_part(truth[part], flagged[part]) for part in (short, ~short))])
    header = ["Test set", "Answers", "Unfaithful", "Flagged", "F1", "Balanced accuracy", "AUROC"]
    print_table(f"Faithfulness, {judge.name}", header, table)
    print_table("Balanced accuracy by length", ["Test set", "Short", "Long"], by_length)
    _targets(results)


def _part(truth, flagged):
    if min(truth.sum(), (~truth).sum()) < 5:
        return f"too few ({truth.sum()} unfaithful of {len(truth)})"
    return f"{balanced_accuracy(truth, flagged):.1f} ({truth.sum()} unfaithful of {len(truth)})"


def _targets(results):
    headline = f1(*results["RAGTruth QA"])
    transfer = np.mean([balanced_accuracy(*results[title]) for title in TRANSFER])
    rows = [
        ["F1 on RAGTruth QA", f"{headline:.1f}", 66, verdict(headline >= 66)],
        ["Mean balanced accuracy, transfer", f"{transfer:.1f}", 75, verdict(transfer >= 75)],
    ]
    print_table("Targets", ["Measure", "Result", "Target", ""], rows)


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
        for row in rows_of("trec_dl")[::4]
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


def other_metrics():
    pairs = list(turns_and_others())
    measured = {
        ("Answer relevancy", "MTRAG answers, swapped"): answer_relevancy(pairs),
        ("Context precision", "MTRAG passages, mixed"): context_precision(pairs),
        ("Context recall", "MTRAG passages, swapped"): context_recall(pairs),
        ("Context relevance", "TREC DL, every fourth list"): trec_relevance(),
        ("Context relevance", "NoMIRACL, English"): nomiracl_relevance(),
    }
    table = []
    for titles, (right, wrong) in measured.items():
        scores = np.array(right + wrong)
        truth = np.arange(len(scores)) < len(right)
        means = [f"{np.mean(each):.2f} ({len(each)})" for each in (right, wrong)]
        line = FULLY_RELEVANT if titles[0] == "Context relevance" else 0.5
        accuracy = balanced_accuracy(truth, scores >= line)
        table.append([*titles, *means, f"{accuracy:.1f}", f"{auroc(truth, scores):.2f}"])
    header = ["Metric", "Test", "Mean when right", "When wrong", "Balanced accuracy", "AUROC"]
    print_table("The other metrics", header, table)


def main():
    if not LABELLED.is_dir():
        print("\nThe local judge's quality was not measured: ../shared/labelled is absent.")
        return
    faithfulness()
    other_metrics()


if __name__ == "__main__":
    main()
