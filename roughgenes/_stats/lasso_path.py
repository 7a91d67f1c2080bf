"""The order in which genes enter a lasso path.

scikit-learn's solvers fit every gene at each penalty, and the multinomial one cannot follow a path quickly.
Here only the few genes whose gradient reaches the penalty are fitted, and the path ends with the last one wanted.
"""

from abc import ABC, abstractmethod

import numpy as np

from .order import best_first
from .standardised import Held, Streamed

_STEP = 0.96  # from one penalty to the next
_STRONG_RULE = 2 - 1 / _STEP  # a gene whose gradient is below this share of the penalty seldom enters in one step
_SMALLEST_PENALTY = 1e-3  # of the largest
_FREE_PENALTY = 1e-4  # not 0: a required gene may fit the outcome perfectly by itself
_ZERO = 1e-9


class LassoFit(ABC):
    """A model of the active genes. Penalties and residuals are divided by the number of samples."""

    @abstractmethod
    def add(self, columns: np.ndarray) -> None:
        """Make these genes active, with coefficients of 0."""

    @abstractmethod
    def solve(self, penalties: np.ndarray) -> np.ndarray:
        """Move the coefficients to the optimum, and give the residuals there: scores x samples."""

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """By active gene: its largest absolute coefficient."""


def entry_order(values: Held | Streamed, fit: LassoFit, size: int, free: list[int]) -> np.ndarray:
    """The first `size` standardised columns to enter, after the unpenalised ones in `free`.

    Where the path ends first, the genes that came closest to entering follow.
    """
    active: list[int] = []

    def gradient_with(joining: np.ndarray, penalty: float) -> np.ndarray:
        if len(joining):
            active.extend(joining.tolist())
            fit.add(values.columns(joining))
        penalties = np.full(len(active), float(penalty))
        penalties[: len(free)] = _FREE_PENALTY
        return values.largest_products(fit.solve(penalties))

    def inactive_above(limit: float) -> np.ndarray:
        is_above = gradient > limit
        is_above[active] = False
        genes = np.flatnonzero(is_above)
        return genes[best_first(gradient[genes])]

    entered = dict.fromkeys(free)
    gradient = gradient_with(np.array(free, int), 0)
    penalty = largest = float(gradient.max())
    while len(entered) < size and penalty > largest * _SMALLEST_PENALTY:
        penalty *= _STEP
        gradient = gradient_with(inactive_above(penalty * _STRONG_RULE), penalty)
        while len(joining := inactive_above(penalty)):
            gradient = gradient_with(joining, penalty)
        sizes = fit.sizes
        entered |= dict.fromkeys(active[place] for place in best_first(sizes)[: (sizes > _ZERO).sum()])
    return np.array(list(entered | dict.fromkeys(best_first(gradient, 2 * size).tolist()))[:size])
