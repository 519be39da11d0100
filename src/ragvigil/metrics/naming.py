from ragvigil.metrics.planning import MATCHING_JUDGE

__all__ = ["MATCHING_JUDGE"]
