"""Writes examples/traces: two days of a made-up support bot, one file for each half day.

On the second day a new prompt is rolled out. Its answers are still right, but about one in three
adds a plausible detail that the help centre does not have, so mean faithfulness hardly moves.
"""

import json
import random
import tomllib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TOPICS = tomllib.loads((HERE / "help_centre.toml").read_text())["topics"]

START = datetime(2026, 12, 28, tzinfo=UTC)
ROLLOUT = START + timedelta(hours=27)
TRACES = 420
INVENTING_SHARES = {"v12": 0.02, "v13": 0.35}


def make_record(
    rng: random.Random, number: int, time: datetime, bad_share: float
) -> dict[str, Any]:
    topic, *others = rng.sample(TOPICS, 3)
    contexts = [topic["article"], *(other["article"] for other in others)]
    if rng.random() < 0.12:
        contexts[:2] = reversed(contexts[:2])
    answer = rng.choice(topic["answers"])
    if invents := rng.random() < bad_share:
        answer += f" {rng.choice(topic['invented'])}"
    record = {
        "trace_id": f"tr-{number:04}",
        "timestamp": time.isoformat(timespec="seconds"),
        "question": rng.choice(topic["questions"]),
        "contexts": contexts,
        "answer": answer,
        "model": rng.choice(["support-small", "support-large"]),
        "latency_ms": round(rng.lognormvariate(6.8, 0.3)),
    }
    if rng.random() < 0.06:
        record["ground_truth"] = topic["answers"][0]
    elif rng.random() < 0.02:
        record["answer"] = "I'm sorry, I don't have that information."
    if rng.random() < 0.25:
        record["feedback"] = rng.random() < (0.75 if invents else 0.85)
    return record


def main() -> None:
    rng = random.Random(1)
    files = defaultdict(list)
    for number in range(TRACES):
        time = START + timedelta(hours=48 * (number + rng.random()) / TRACES)
        prompt = "v13" if time >= ROLLOUT else "v12"
        record = make_record(rng, number, time, INVENTING_SHARES[prompt])
        tenant = rng.choice(["harbour", "meadow", "summit"])
        record["metadata"] = {"tenant": tenant, "prompt": prompt}
        if number == 41:
            record["answer"] = ""
        if number == 97:
            del record["question"]
        line = json.dumps(record)
        files[f"{time:%Y-%m-%d-%p}.jsonl".lower()].append(line[:90] if number == 150 else line)

    (HERE / "traces").mkdir(exist_ok=True)
    for name, lines in files.items():
        (HERE / "traces" / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
