"""`ragvigil compare` on RAGTruth QA, whose six models answered the same questions."""

from dataclasses import replace
from itertools import combinations, product
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from scipy import stats

import ragvigil
from benchmarks.incident_answers import rows_by_kind
from benchmarks.judged import judged
from benchmarks.local_judge_data import trace_of
from benchmarks.report import print_table, verdict
from ragvigil.analysis.comparison import WRONG_VERDICTS, compare_sides
from ragvigil.analysis.sides import Side
from ragvigil.settings import Settings
from tests.dashboard.stores import Store

SPLITS = 1000
SIZES = (20, 30, 40, 50, 60, 80, 100, 120, 150)
DRAWS = 15
POWER = 0.8
SETTINGS = Settings()


def main():
    rows = sorted(rows_by_kind("test")["all"], key=lambda row: (row["model"], row["group"]))
    traces = [trace_of(row, trace_id=row["id"], model=row["model"]) for row in rows]
    answers = list(zip(traces, judged(rows), strict=True))
    models = sorted({row["model"] for row in rows})
    sides = {m: Side.judged(m, [pair for pair in answers if pair[0].model == m]) for m in models}
    unfaithful = {m: np.mean([not r["faithful"] for r in rows if r["model"] == m]) for m in models}
    with TemporaryDirectory() as output:
        Store(output).add(answers)
        print_verdicts(output, unfaithful)
    print_wrong_verdicts(sides)
    print_questions_needed(sides)


def print_verdicts(output, unfaithful):
    table, gpt_wins, opposite = [], [], 0
    for b, a in combinations(unfaithful, 2):
        found = ragvigil.compare(a, b, by="model", output=output)
        flagged, people = found.metrics[0], unfaithful[b] - unfaithful[a]
        opposite += found.verdict == ("worse" if people < 0 else "better")
        if is_gpt(b) and not is_gpt(a):
            gpt_wins.append(found.verdict == "better")
        low, high = (f"{100 * end:+.0f}" for end in flagged.interval)
        difference = f"{100 * flagged.difference:+.0f} ({low} to {high})"
        table.append([a, b, found.verdict, difference, f"{100 * people:+.0f}"])
    header = ["A", "B", "B is", "Flagged, B less A, points", "Unfaithful by people's labels"]
    print_table("Comparison: six models", header, table)
    wins = f"{sum(gpt_wins)} of {len(gpt_wins)}"
    print(f"\nA GPT model beats an open one: {wins}, {verdict(all(gpt_wins))}.")
    print(f"Verdicts opposite to people's labels: {opposite}, {verdict(not opposite)}.")


def print_wrong_verdicts(sides):
    random = np.random.default_rng(0)

    def halves(side):
        order = random.permutation(len(side.answers))
        return part(side, order[::2]), part(side, order[1::2])

    def dealt(first, second):
        both = replace(first, answers=pa.concat_tables([first.answers, second.answers]))
        count = len(first.answers)
        rows, swapped = np.arange(count), random.integers(2, size=count)
        return part(both, rows + count * swapped), part(both, rows + count * (1 - swapped))

    small, large = sides["llama-2-7b-chat"], sides["llama-2-70b-chat"]
    trials = {
        "GPT-4's answers, in halves (unpaired)": lambda: halves(sides["gpt-4-0613"]),
        "Llama 2 7B's answers, in halves (unpaired)": lambda: halves(small),
        "Llama 2 7B's and 70B's, dealt at random (paired)": lambda: dealt(small, large),
    }
    table = []
    for name, trial in trials.items():
        wrong = np.mean([verdict_on(*trial()) != "unclear" for _ in range(SPLITS)])
        table.append([name, f"{wrong:.1%}", verdict(wrong <= WRONG_VERDICTS)])
    header = ["Sides", "Wrong verdicts", "At most 5%"]
    print_table(f"Comparison: {SPLITS:,} splits into sides that are alike", header, table)


def print_questions_needed(sides):
    """How often the GPT model is found better, over all pairs of a GPT model and an open one."""
    random = np.random.default_rng(0)
    pairs = [(sides[a], sides[b]) for a, b in product(sides, sides) if is_gpt(b) and not is_gpt(a)]
    methods = {
        "`compare`": lambda a, b: verdict_on(a, b) == "better",
        "Unpaired means of faithfulness alone": lambda a, b: by_means(a, b, ["faithfulness"]),
        "Unpaired means of three metrics": lambda a, b: by_means(a, b, a.metrics[:3]),
    }
    wins = {name: {size: [] for size in SIZES} for name in methods}
    for (a, b), size, _ in product(pairs, SIZES, range(DRAWS)):
        keys = random.permutation(b.answers["question_key"].to_pylist())[:size]
        fewer = [part(s, np.flatnonzero(np.isin(s.answers["question_key"], keys))) for s in (a, b)]
        for name, method in methods.items():
            wins[name][size].append(method(*fewer))
    table = []
    for name, by_size in wins.items():
        shares = {size: np.mean(found) for size, found in by_size.items()}
        needed = next((size for size in SIZES if shares[size] >= POWER), f"over {SIZES[-1]}")
        table.append([name, *(f"{share:.0%}" for share in shares.values()), needed])
    header = ["Questions", *map(str, SIZES), f"Needed for {POWER:.0%}"]
    print_table("Comparison: how often a GPT model is found better", header, table)


def by_means(a, b, metrics):
    """Welch's test, with Bonferroni's correction, and no regard for refusals."""
    tests = (stats.ttest_ind_from_stats(*moments(b, m), *moments(a, m), False) for m in metrics)
    return any(t.statistic > 0 and t.pvalue < WRONG_VERDICTS / len(metrics) for t in tests)


def moments(side, metric):
    scores = side.answers[metric].drop_null().to_numpy()
    return scores.mean(), scores.std(ddof=1), len(scores)


def verdict_on(a, b):
    return compare_sides(a, b, SETTINGS, most_questions=0).verdict


def part(side, rows):
    return replace(side, answers=side.answers.take(rows))


def is_gpt(model):
    return model.startswith("gpt")


if __name__ == "__main__":
    main()
