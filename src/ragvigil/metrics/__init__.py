"""Which metrics a trace gets, and their scores. Ragas and the judges load on first use."""

from ragvigil.judges.llm.reply_store import forget_replies
from ragvigil.metrics.planning import LACKS_FIELD, MATCHING_JUDGE, Job, Plan, judges_of, plan
from ragvigil.metrics.scorer import Scorer

__all__ = [
    "LACKS_FIELD",
    "MATCHING_JUDGE",
    "Job",
    "Plan",
    "Scorer",
    "forget_replies",
    "judges_of",
    "plan",
]
