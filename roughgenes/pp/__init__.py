"""Preprocessing steps on their own. The tools do what they need by themselves, inside each training fold."""

from ._normalizer import Normalizer
from ._steps import discretize, impute, scale

__all__ = ["Normalizer", "discretize", "impute", "scale"]

from . import _index_cells
from ._index_cells import *  # noqa: F403

__all__ += _index_cells.__all__
