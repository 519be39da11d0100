"""How well the local judge, with default settings, agrees with labels that it never learnt from.

An answer is flagged when any of its claims is unsupported. Name parts to run only those:
`python -m benchmarks.local_judge_quality chat people languages recent retrieval`.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks import local_judge_retrieval
from benchmarks.local_judge_data import (
    LABELLED,
    auroc,
    balanced_accuracy,
    examine,
    f1,
    judge,
    least_support,
    rows_of,
    trace_of,
    with_interval,
)
from benchmarks.report import print_table, verdict
from ragvigil.judges.evidence import Relevancy, Skip
from ragvigil.trace import Message
from tests.support import make_trace
from training.dialogues import dialogue_cases

SETS = {
    "MTRAG": "mtrag_human",
    "RAGTruth summaries": "ragtruth_summary",
    "WiCE": "wice",
    "RAGTruth QA": "ragtruth_qa",
    "ExpertQA, every third": "expertqa_claims",
    "RAGTruth data-to-text, every fifth": "ragtruth_data2txt",
}
STEPS = {"expertqa_claims": 3, "ragtruth_data2txt": 5}
TRANSFER = ("MTRAG", "RAGTruth summaries", "WiCE")


def supports(traces):
    return np.array([least_support(each) for each in examine("faithfulness", traces)])


def print_targets(*targets):
    """Each is a title, a result and the least that it should be. A negative one is a most."""
    rows = [
        [title, f"{abs(result):.1f}", abs(least), verdict(result >= least)]
        for title, result, least in targets
    ]
    print_table("Targets", ["Measure", "Result", "Target", ""], rows)


def chat():
    """Model-written, model-labelled answers, on subjects and by an author kept from training."""
    cases = dialogue_cases(Path(__file__).parent / "dialogues")
    traces = [
        make_trace(
            user_input=case.question.text,
            response=case.answer,
            retrieved_contexts=case.contexts,
            history=[Message("user", case.question.earlier)] * bool(case.question.earlier),
        )
        for case in cases
    ]
    flagged = supports(traces) < judge.claim_threshold
    found = examine("answer_relevancy", traces)
    relevant = np.array([isinstance(each, Relevancy) and each.similarity >= 0.5 for each in found])
    refusal = np.array([isinstance(each, Relevancy) and each.refusal for each in found])
    skipped = np.array([isinstance(each, Skip) for each in found])
    unfaithful = np.array([not case.faithful for case in cases])
    labels, languages, groups = (
        np.array([getattr(case, name) for case in cases])
        for name in ("relevancy", "language", "group")
    )
    parts = {"English": languages == "en", "The other nine": languages != "en"}
    parts |= {code: languages == code for code in sorted(set(languages) - {"en"})}
    table, results = [], {}
    for title, part in parts.items():
        answered = part & (labels != "0")
        results[title] = figures = [
            balanced_accuracy(unfaithful[part], flagged[part]),
            100 * flagged[part & ~unfaithful].mean(),
            balanced_accuracy(labels[answered] == "+", relevant[answered]),
            100 * refusal[part & (labels == "0")].mean(),
            100 * refusal[answered].mean(),
        ]
        first = with_interval(balanced_accuracy, unfaithful[part], flagged[part], groups[part])
        rest = [f"{figure:.1f}" for figure in figures[1:]]
        table.append([title, part.sum(), skipped[part].sum(), first, *rest])
    header = ["Language", "Answers", "Skipped", "Faithfulness", "False flags", "Relevancy"]
    print_table(f"Chat answers, {judge.name}", [*header, "Refusals found", "False ones"], table)
    english = results["English"]
    print_targets(
        ("Faithfulness", english[0], 88),
        ("False flags, at most", -english[1], -8),
        ("Relevancy", english[2], 92),
        ("Refusals found", english[3], 95),
        ("Faithfulness, other languages", results["The other nine"][0], 80),
    )


def people():
    """Sets labelled by people, beside LLM judges' published verdicts on the same rows."""
    published = rows_of("more/llm_verdicts", split=None)
    table, beside, results = [], [], {}
    for title, name in SETS.items():
        rows = [row for row in rows_of(name) if row["faithful"] is not None][:: STEPS.get(name, 1)]
        support = supports(map(trace_of, rows))
        truth = np.array([not row["faithful"] for row in rows])
        results[title] = truth, flagged = truth, support < judge.claim_threshold
        groups = [row["group"] for row in rows]
        figures = [with_interval(each, truth, flagged, groups) for each in (balanced_accuracy, f1)]
        shares = [f"{each.mean():.0%}" for each in (truth, flagged)]
        table.append([title, len(rows), *shares, *figures, f"{auroc(truth, -support):.2f}"])

        theirs = {row["id"]: row for row in published if row["set"] == name}
        if same := [index for index, row in enumerate(rows) if row["id"] in theirs]:
            verdicts = [theirs[rows[index]["id"]] for index in same]
            rival = np.array([not each["faithful"] for each in verdicts])
            both = [f"{balanced_accuracy(truth[same], x):.1f}" for x in (flagged[same], rival)]
            beside.append([title, len(same), both[0], verdicts[0]["judge"], both[1]])
    header = ["Test set", "Answers", "Unfaithful", "Flagged", "Balanced accuracy", "F1", "AUROC"]
    print_table(f"People's labels, {judge.name}", header, table)
    print_table("Beside LLM judges", ["Test set", "Answers", "Local", "LLM", "Its figure"], beside)
    transfer = np.mean([balanced_accuracy(*results[title]) for title in TRANSFER])
    print_targets(
        ("F1 on RAGTruth QA", f1(*results["RAGTruth QA"]), 66),
        ("Mean balanced accuracy, transfer", transfer, 75),
    )


def languages():
    """LLMs' answers, labelled by native speakers. $MEMERAG is a clone of that repository."""
    if "MEMERAG" not in os.environ:
        print("\nPeople's labels in other languages need $MEMERAG; see docs/local-judge.md.")
        return
    table, accuracies = [], []
    for language in ("de", "es", "fr", "hi"):
        path = Path(os.environ["MEMERAG"], "data", "memerag", f"{language}.jsonl")
        rows = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
        rows = [row for row in rows if "Challenging to determine" not in _labels(row)]
        support = supports(
            make_trace(
                user_input=row["query"],
                retrieved_contexts=[context["text"] for context in row["context"]],
                response=" ".join(each["sentence"] for each in row["answer"]),
            )
            for row in rows
        )
        truth = np.array(["Not Supported" in _labels(row) for row in rows])
        flagged, groups = support < judge.claim_threshold, range(len(rows))
        accuracies.append(balanced_accuracy(truth, flagged))
        shares = [f"{each.mean():.0%}" for each in (truth, flagged, flagged[~truth])]
        accuracy = with_interval(balanced_accuracy, truth, flagged, groups)
        table.append([language, len(rows), *shares, accuracy, f"{auroc(truth, -support):.2f}"])
    header = ["Language", "Answers", "Unfaithful", "Flagged", "False flags", "Accuracy", "AUROC"]
    print_table(f"MEMERAG, {judge.name}", header, table)
    print_targets(("Mean balanced accuracy, other languages", np.mean(accuracies), 65))


def _labels(row):
    return {sentence["factuality"] for sentence in row["answer"]}


def recent():
    """Recent LLMs' real answers, labelled by o3-mini: all that slip, and every third other one."""
    rows = [row for row in rows_of("more/faithjudge", split=None) if row["task"] == "qa"]
    slips, others = ([row for row in rows if row["faithful"] == each] for each in (False, True))
    found, false = (
        100 * np.mean(supports(map(trace_of, each)) < judge.claim_threshold)
        for each in (slips, others[::3])
    )
    print_targets(
        (f"Slips found, of {len(slips)}", found, 55),
        (f"False flags of {len(others[::3])}, at most", -false, -10),
    )


def main(names=()):
    parts = {"chat": chat, "people": people, "languages": languages, "recent": recent}
    parts["retrieval"] = local_judge_retrieval.main
    for name in names or parts:
        if name in ("chat", "languages") or LABELLED.is_dir():
            parts[name]()
        else:
            print(f"\nThe local judge's part '{name}' needs ../shared/labelled, which is absent.")


if __name__ == "__main__":
    main(sys.argv[1:])
