"""Plots of stored results. Each takes the AnnData, an optional ``key`` and ``ax``, and returns the Axes."""

from ._dependency import dependency
from ._diagnosis import calibration, class_scores, confusion, decision_curve, roc
from ._evaluation import evaluation, frequency
from ._forest import forest
from ._genes import scores, snr, sorted_scores, volcano
from ._samples import expression, heatmap, samples

__all__ = [
    "calibration",
    "class_scores",
    "confusion",
    "decision_curve",
    "dependency",
    "evaluation",
    "expression",
    "forest",
    "frequency",
    "heatmap",
    "roc",
    "samples",
    "scores",
    "snr",
    "sorted_scores",
    "volcano",
]

from . import _index_cells
from ._index_cells import *  # noqa: F403

__all__ += _index_cells.__all__

from . import _index_outcomes  # noqa: E402
from ._index_outcomes import *  # noqa: E402, F403

__all__ += _index_outcomes.__all__
