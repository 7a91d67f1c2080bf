"""Linear discriminant analysis with equal class priors, moderated variances and correlations shrunk toward 0."""

from typing import Any

import numpy as np

_PRIOR_GENES = 20  # shrinks the correlations of even the smallest panel, in few samples
_ACROSS_STUDIES = 0.9  # the shrinkage of the correlations of a model for other studies
_MODERATION = 0.15  # of the median gene's variance, added to each: chosen genes have small variances partly by chance


def shrinkage_for(n_samples: int, n_genes: int) -> float:
    """Of the correlations: none for many samples, whole for all genes."""
    return (n_genes + _PRIOR_GENES) / (n_genes + _PRIOR_GENES + n_samples)


def shrunken_lda(
    values: np.ndarray, y: np.ndarray, extra_variance: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The weights, intercepts and means of each class, and each gene's spread inside the classes.

    `extra_variance` is what another study is expected to add to each gene; the correlations then count for little.
    scikit-learn's LDA needs a genes x genes matrix for any of this.
    """
    n_samples, n_genes = values.shape
    means = np.array([values[y == c].mean(0) for c in range(y.max() + 1)])
    residuals = (values - means[y]) / np.sqrt(max(1, n_samples - len(means)))
    # A gene without spread inside the classes must not get an endless weight.
    variances = (residuals**2).sum(0) + 1e-3 * values.var(0) + 1e-24
    shrinkage = shrinkage_for(n_samples, n_genes) if extra_variance is None else _ACROSS_STUDIES
    if extra_variance is None:
        extra_variance = _MODERATION * np.median(variances)
    # The covariance is (1 - shrinkage) x that of the residuals, plus the squares of `unit` on its diagonal.
    unit = np.sqrt(shrinkage * variances + extra_variance)
    centre = means.mean(0)
    noise = residuals * (np.sqrt(1 - shrinkage) / unit)
    signal = ((means - centre) / unit).T
    if n_genes <= n_samples:
        solved = np.linalg.solve(noise.T @ noise + np.eye(n_genes), signal)
    else:
        solved = signal - noise.T @ np.linalg.solve(noise @ noise.T + np.eye(n_samples), noise @ signal)
    weights = solved.T / unit
    spread = np.where(np.ptp(values, axis=0) > 0, np.sqrt(variances), 1)  # a constant gene has no unit of its own
    return weights, -(weights * (means + centre)).sum(1) / 2, means, spread
