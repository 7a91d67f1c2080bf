"""The order in which genes enter the lasso path of least squares or of a Cox model.

Each Newton step is solved on the information matrix of the few active genes, whatever the number of samples.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._core.compiled import summing_kernel
from .lasso_path import Held, Streamed
from .order import best_first
from .strata import centred

_STEP = 0.96  # from one penalty to the next
_SMALLEST_PENALTY = 1e-3  # of the largest
_LEAST_PENALTY = 1e-4  # by sample, of a free gene: it may order the events perfectly by itself
_SETTLED = 1e-9  # by sample: the weighted squared change at which a fit ends
_MOST_NEWTON_STEPS = 30
_MOST_SWEEPS = 1000


class Likelihood(Protocol):
    """At some scores."""

    @property
    def residuals(self) -> np.ndarray:
        """By sample: the gradient."""

    def information(self, values: np.ndarray) -> np.ndarray: ...


class SquaresLikelihood(NamedTuple):
    residuals: np.ndarray
    strata: np.ndarray | None  # each has an intercept

    def information(self, values: np.ndarray) -> np.ndarray:
        values = centred(values, self.strata)
        return values.T @ values


@summing_kernel
def _descend(
    information: np.ndarray, gradient: np.ndarray, penalties: np.ndarray, coefficients: np.ndarray, settled: float
) -> None:
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for g in range(len(coefficients)):
            curvature = information[g, g] + 1e-9
            pull = gradient[g] + curvature * coefficients[g]
            change = np.sign(pull) * max(abs(pull) - penalties[g], 0.0) / curvature - coefficients[g]
            if change:
                coefficients[g] += change
                for other in range(len(gradient)):
                    gradient[other] -= change * information[g, other]
                moved = max(moved, curvature * change * change)
        if moved < settled:
            break


def _solve(
    likelihood_at: Callable[[np.ndarray], Likelihood],
    genes: np.ndarray,
    penalties: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    """Move the coefficients to the optimum, and give the residuals there."""
    settled = _SETTLED * len(genes)
    likelihood = likelihood_at(genes @ coefficients)
    information = likelihood.information(genes)  # it changes little from one penalty to the next
    for _ in range(_MOST_NEWTON_STEPS):
        before = coefficients.copy()
        _descend(information, likelihood.residuals @ genes, penalties, coefficients, settled / 10)
        likelihood = likelihood_at(genes @ coefficients)
        if (information.diagonal() * (coefficients - before) ** 2).max(initial=0) < settled:
            break
    return likelihood.residuals


def entry_order(
    values: Held | Streamed, likelihood_at: Callable[[np.ndarray], Likelihood], size: int, free: list[int]
) -> np.ndarray:
    """The first `size` standardised columns to enter, after the unpenalised ones in `free`.

    Where the path ends first, the genes that came closest to entering follow.
    """
    entered = dict.fromkeys(free)
    active = np.array(free, int)
    genes = values.columns(active).astype(float)
    coefficients = np.zeros(len(active))

    def gradient_after(penalty: float) -> np.ndarray:
        penalties = np.where(np.arange(len(active)) < len(free), _LEAST_PENALTY * len(genes), penalty)
        return values.largest_products(_solve(likelihood_at, genes, penalties, coefficients)[None])

    gradient = gradient_after(0)
    penalty = largest = float(gradient.max())
    while len(entered) < size and penalty > largest * _SMALLEST_PENALTY:
        penalty *= _STEP
        joining = np.setdiff1d(np.flatnonzero(gradient > penalty), active)
        while True:
            if len(joining := joining[best_first(gradient[joining])]):
                active = np.concatenate([active, joining])
                genes = np.hstack([genes, values.columns(joining)])
                coefficients = np.concatenate([coefficients, np.zeros(len(joining))])
            gradient = gradient_after(penalty)
            if not len(joining := np.setdiff1d(np.flatnonzero(gradient > penalty), active)):
                break
        sizes = np.abs(coefficients)
        entered |= dict.fromkeys(active[best_first(sizes)[: (sizes > 1e-9).sum()]].tolist())
    return np.array(list(entered | dict.fromkeys(best_first(gradient, 2 * size).tolist()))[:size])
