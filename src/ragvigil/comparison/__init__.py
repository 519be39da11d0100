"""`ragvigil compare`: fetch or score two sides, have analysis/ compare them, and report."""

from ragvigil.comparison.loading import compare_places, compare_values
from ragvigil.comparison.result import Comparison

__all__ = ["Comparison", "compare_places", "compare_values"]
