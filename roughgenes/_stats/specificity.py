"""Which class a gene marks."""

from typing import NamedTuple

import numpy as np

from .moments import Moments
from .order import comparable
from .separation import OFFSET, Effects

CLEAR_MARGIN = 0.5  # standard deviations over the next class
_LEAST_ERRORS = 2  # standard errors; a smaller margin may be chance
_BEST_OF_A_CLASS = 20  # a class without clear markers still has its best ones
NO_CLASS = -1


class Marks(NamedTuple):
    classes: np.ndarray  # by gene: the class that it marks, or NO_CLASS
    ranks: np.ndarray  # by gene: among that class's markers, by margin, from 0


def marked_classes(moments: Moments, genes: np.ndarray) -> Marks:
    """A gene marks the class in which it is highest, if it stands out there from the next one."""
    effects = Effects(moments, genes, OFFSET)
    second, first = np.argpartition(comparable(effects.means), -2, axis=0)[-2:]
    places = np.arange(len(genes))
    margins = comparable(effects.of((first, places), (second, places)))
    is_real = margins > _LEAST_ERRORS * np.sqrt(1 / moments.counts[first] + 1 / moments.counts[second])
    marked = np.where(is_real, first, NO_CLASS)
    order = np.lexsort([-margins, marked])
    rank = np.empty(len(genes), int)
    rank[order] = places - np.searchsorted(marked[order], marked[order])
    return Marks(np.where((margins >= CLEAR_MARGIN) | (rank < _BEST_OF_A_CLASS), marked, NO_CLASS), rank)
