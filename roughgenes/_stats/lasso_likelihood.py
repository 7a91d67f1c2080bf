"""The lasso of least squares or of a Cox model, on the active genes.

Each Newton step is solved on their information matrix, whatever the number of samples.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._core.compiled import summing_kernel
from .lasso_path import LassoFit
from .strata import centred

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


class LikelihoodFit(LassoFit):
    def __init__(self, likelihood_at: Callable[[np.ndarray], Likelihood], n_samples: int) -> None:
        self.likelihood_at = likelihood_at
        self.genes = np.zeros((n_samples, 0))
        self.coefficients = np.zeros(0)

    def add(self, columns: np.ndarray) -> None:
        self.genes = np.hstack([self.genes, columns])
        self.coefficients = np.concatenate([self.coefficients, np.zeros(columns.shape[1])])

    def solve(self, penalties: np.ndarray) -> np.ndarray:
        genes, coefficients = self.genes, self.coefficients
        n_samples = len(genes)
        settled = _SETTLED * n_samples
        likelihood = self.likelihood_at(genes @ coefficients)
        information = likelihood.information(genes)  # it changes little from one penalty to the next
        for _ in range(_MOST_NEWTON_STEPS):
            before = coefficients.copy()
            _descend(information, likelihood.residuals @ genes, penalties * n_samples, coefficients, settled / 10)
            likelihood = self.likelihood_at(genes @ coefficients)
            if (information.diagonal() * (coefficients - before) ** 2).max(initial=0) < settled:
                break
        return likelihood.residuals[None] / n_samples

    @property
    def sizes(self) -> np.ndarray:
        return np.abs(self.coefficients)
