"""Writes examples/traces: two days of a made-up support bot, one file for each half day.

On the second day, the answers for one tenant begin to contradict the help centre.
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
REGRESSION = START + timedelta(hours=30)
TRACES = 200


def make_record(
    rng: random.Random, number: int, time: datetime, bad_share: float
) -> dict[str, Any]:
    topic, *others = rng.sample(TOPICS, 3)
    contexts = [topic["article"], *(other["article"] for other in others)]
    if rng.random() < 0.12:
        contexts[:2] = reversed(contexts[:2])
    record = {
        "trace_id": f"tr-{number:04}",
        "timestamp": time.isoformat(timespec="seconds"),
        "question": rng.choice(topic["questions"]),
        "contexts": contexts,
        "answer": rng.choice(topic["bad" if rng.random() < bad_share else "good"]),
        "model": rng.choice(["support-small", "support-large"]),
        "latency_ms": round(rng.lognormvariate(6.8, 0.3)),
    }
    if rng.random() < 0.06:
        record["ground_truth"] = topic["good"][0]
    elif rng.random() < 0.02:
        record["answer"] = "I'm sorry, I don't have that information."
    return record


def main() -> None:
    rng = random.Random(1)
    files = defaultdict(list)
    for number in range(TRACES):
        time = START + timedelta(hours=48 * (number + rng.random()) / TRACES)
        tenant = rng.choice(["harbour", "meadow", "summit"])
        regressed = tenant == "harbour" and time >= REGRESSION
        record = make_record(rng, number, time, bad_share=0.8 if regressed else 0.03)
        record["metadata"] = {"tenant": tenant}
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
