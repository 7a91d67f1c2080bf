"""Work inside groups of samples, such as studies or folds. None stands for one group of all."""

import numpy as np


def members(strata: np.ndarray | None, n_samples: int) -> list[np.ndarray]:
    """The rows of each stratum."""
    if strata is None:
        return [np.arange(n_samples)]
    order = np.argsort(strata, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)


def centred(values: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """Each row less the mean of its stratum. What is constant in a stratum becomes exactly 0."""
    result = np.empty(values.shape)
    for rows in members(strata, len(values)):
        shifted = values[rows] - values[rows[0]]
        result[rows] = shifted - shifted.mean(0)
    return result
