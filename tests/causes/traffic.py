"""A help desk's two days. Half way, a page is spoilt, and users ask what no page covers."""

import random
from datetime import timedelta

from ragvigil.judges.evidence import Claim
from tests.dashboard.stores import HOUR, NOW, Store, alert, claims, judgement, run, scored

ONSET = NOW - 24 * HOUR
PAGES = {
    "refunds.md": (
        "A refund is paid to your card within five days.",
        ["How long does a refund take?", "When is my refund paid?", "How is a refund paid?"],
    ),
    "password.md": (
        "To reset your password, choose Forgot password on the sign-in page.",
        ["How do I reset my password?", "I forgot my password. How do I reset it?"],
    ),
    "parking.md": (
        "Parking at the depot costs two euros an hour.",
        ["What does parking cost?", "How much is parking at the depot?"],
    ),
}
PETS = [
    "Can I bring my dog on the train?",
    "Does my dog need a train ticket?",
    "Is a dog allowed on the night train?",
    "Must my dog wear a muzzle on the train?",
]


def help_desk(output, **settings):
    rng = random.Random(0)
    judged = [_trace(rng, number) for number in range(288)]
    worst = [trace.trace_id for trace, found in judged if found[0].score == 0][:5]
    diagnosis = {"text": "", "worst": [{"trace_id": name, "score": 0} for name in worst]}
    firing = alert("firing", NOW - 20 * HOUR, diagnosis, since=ONSET)
    return Store(output, **settings).add(judged, alerts=[firing], runs=[run()])


def _trace(rng, number):
    time = NOW - (287 - number) * timedelta(minutes=10)
    name = rng.choice(list(PAGES))
    text, questions = PAGES[name]
    fields = {"model": "small", "segments": {"model": "small"}, "context_ids": [name]}
    if time >= ONSET and number % 6 == 0:
        fields |= {"user_input": rng.choice(PETS), "response": "I do not know."}
        fields |= {"retrieved_contexts": [PAGES["parking.md"][0]], "context_ids": ["parking.md"]}
        trace, _ = scored(None, time, f"pets-{number}", **fields)
        refusal = judgement(0.0, "answer_relevancy", evidence={"similarity": 0, "refusal": True})
        return trace, [judgement(None, status="skipped", applies=False), refusal]
    is_spoilt = time >= ONSET and name == "refunds.md"
    fields |= {"user_input": rng.choice(questions), "response": text}
    fields["retrieved_contexts"] = [
        "How long a refund takes: to be written." if is_spoilt else text
    ]
    evidence = claims(Claim(text=text, supported=not is_spoilt))
    return scored(float(not is_spoilt), time, f"desk-{number}", evidence, **fields)
