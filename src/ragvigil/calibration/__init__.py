"""A judge against people's labels of faithfulness."""

from ragvigil.calibration.sheet import labelling_sheet

__all__ = ["labelling_sheet"]
