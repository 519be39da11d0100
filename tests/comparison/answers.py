"""Answers with known judgements."""

from ragvigil.judges.evidence import Claim
from tests.dashboard.stores import claims, judgement
from tests.support import make_trace

INVENTED = "Visitors get free soup."
GOOD, FLAGGED, REFUSED, UNSCORED = "gfru"


def answer(question, kind, number=0, relevancy=0.9, judge="local-1", **fields):
    response = {GOOD: "It opens at seven.", REFUSED: "I don't know."}.get(kind, INVENTED)
    asked = question if isinstance(question, str) else f"When does depot {question} open?"
    defaults = {"trace_id": f"{fields.get('model')}-{question}-{number}", "response": response}
    trace = make_trace(user_input=asked, **defaults | fields)
    claim = Claim(text=trace.response, supported=kind == GOOD, passage="It opens at seven.")
    if kind in (GOOD, FLAGGED):
        faithfulness = judgement(float(kind == GOOD), evidence=claims(claim), judge=judge)
    else:
        faithfulness = judgement(None, status="skipped", reason="No claims.", judge=judge)
    fit = {"similarity": relevancy, "refusal": kind == REFUSED}
    score = 0.0 if kind == REFUSED else relevancy
    return trace, [faithfulness, judgement(score, "answer_relevancy", evidence=fit, judge=judge)]


def answers(kinds, first=0, **fields):
    """One answer for each letter of `kinds`, each to a question of its own."""
    return [answer(n, kind, **fields) for n, kind in enumerate(kinds, first)]
