"""The saved models of survival and of quantities: Cox's and least squares, both with a ridge penalty."""

from collections.abc import Callable

import numpy as np

from .._data import Data, EventTimes, Quantity
from .._stats.hazards import RiskSets, cox_coefficients
from .._stats.strata import centred
from .linear import Linear, fit_linear

# Genes that were chosen on these samples fit them too well, so the penalty on standardised genes grows with their
# number. It does not grow with the samples, and so fades in large studies.
_RIDGE_PER_GENE = 5
_COX_RIDGE = 10
_SQUARES_RIDGE = 20  # both are then multiplied by the ratio of noise to signal


def _linear(values: np.ndarray, data: Data, solve: Callable[[np.ndarray], np.ndarray], mean_score: float) -> Linear:
    """`solve` gives the coefficients of centred columns, under a penalty that no rotation of them changes."""
    inside = centred(values, data.design.studies)
    spread = np.where(inside.any(0), inside.std(0), 1)
    # Several samples of a subject must not outweigh the penalty more than one would.
    unit = spread * np.sqrt(data.n_samples / (data.units.max() + 1))
    standardised = inside / unit
    if values.shape[1] <= len(values):
        weights = solve(standardised) / unit
    else:
        left, lengths, right = np.linalg.svd(standardised, full_matrices=False)
        weights = solve(left * lengths) @ right / unit
    means = values.mean(0)
    return Linear(weights[None], np.array([mean_score - weights @ means]), means[None], spread)


@fit_linear.register
def _fit_cox(outcome: EventTimes, values: np.ndarray, data: Data) -> Linear:
    """Its score is the log of the hazard ratio to the mean training sample. Each study has its own baseline."""
    risk_sets = RiskSets(outcome.time, outcome.event, data.design.studies)
    ridge = _COX_RIDGE + _RIDGE_PER_GENE * values.shape[1]
    return _linear(values, data, lambda columns: cox_coefficients(risk_sets, columns, ridge), 0)


@fit_linear.register
def _fit_squares(outcome: Quantity, values: np.ndarray, data: Data) -> Linear:
    """Its score is the value. The slopes are those inside the studies."""
    target = centred(outcome.values, data.design.studies)
    n_genes = values.shape[1]

    def solve(columns: np.ndarray) -> np.ndarray:
        products = target @ columns

        def with_ridge(ridge: float) -> np.ndarray:
            return np.linalg.solve(columns.T @ columns + ridge * np.eye(len(products)), products)

        explained = with_ridge(n_genes) @ products
        noise_to_signal = (target @ target - explained) / explained if explained > 0 else 1
        return with_ridge((_SQUARES_RIDGE + _RIDGE_PER_GENE * n_genes) * noise_to_signal)

    return _linear(values, data, solve, outcome.values.mean())
