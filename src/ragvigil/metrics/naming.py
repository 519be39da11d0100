from ragvigil.metrics.planning import MATCHING_JUDGE  # noqa: F401
