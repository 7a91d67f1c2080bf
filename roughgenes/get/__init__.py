"""Stored results as tables. Each function takes the ``key`` that was given as ``key_added``."""

from ._evaluation import comparison, confusion, evaluation, frequency, predictions, recall
from ._rough import boundary, reducts, rough_view
from ._selection import panel, substitutes

__all__ = [
    "boundary",
    "comparison",
    "confusion",
    "evaluation",
    "frequency",
    "panel",
    "predictions",
    "recall",
    "reducts",
    "rough_view",
    "substitutes",
]
