"""Which metrics a trace gets, and their scores.

`planning` chooses, and `scorer` runs the jobs: those of `local` on the calling thread, and the rest
through `running`. Importing Ragas takes seconds, so only the first score does it.
"""

from ragvigil.metrics.planning import MATCHING_JUDGE, Job, Plan, judges_of, plan
from ragvigil.metrics.scorer import Scorer

__all__ = ["MATCHING_JUDGE", "Job", "Plan", "Scorer", "judges_of", "plan"]
