"""Stored results as tables. Each function takes the ``key`` that was given as ``key_added``."""

from ._evaluation import comparison, confusion, evaluation, frequency, predictions, recall
from ._genes import gene_table
from ._metrics import decision_curve, metrics
from ._rough import boundary, reducts, rough_view
from ._selection import panel, substitutes
from ._studies import by_study

__all__ = [
    "boundary",
    "by_study",
    "comparison",
    "confusion",
    "decision_curve",
    "evaluation",
    "frequency",
    "gene_table",
    "metrics",
    "panel",
    "predictions",
    "recall",
    "reducts",
    "rough_view",
    "substitutes",
]

from . import _index_cells
from ._index_cells import *  # noqa: F403

__all__ += _index_cells.__all__

from . import _index_outcomes  # noqa: E402
from ._index_outcomes import *  # noqa: E402, F403

__all__ += _index_outcomes.__all__
