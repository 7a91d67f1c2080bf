"""Linear discriminant analysis with equal class priors, moderated variances and correlations shrunk toward 0."""

import numpy as np

_PRIOR_GENES = 20  # shrinks the correlations of even the smallest panel, in few samples
_MODERATION = 0.15  # of the median gene's variance, added to each: chosen genes have small variances partly by chance


def shrunken_lda(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The weights, intercepts and means of each class, and each gene's spread inside the classes.

    With p genes and n samples the shrinkage is (p + 20) / (p + 20 + n): none for many samples, whole for all genes.
    scikit-learn's needs a genes x genes matrix for that.
    """
    n_samples, n_genes = values.shape
    means = np.array([values[y == c].mean(0) for c in range(y.max() + 1)])
    residuals = (values - means[y]) / np.sqrt(max(1, n_samples - len(means)))
    # A gene without spread inside the classes must not get an endless weight.
    variances = (residuals**2).sum(0) + 1e-3 * values.var(0) + 1e-24
    shrinkage = (n_genes + _PRIOR_GENES) / (n_genes + _PRIOR_GENES + n_samples)
    # The covariance is (1 - shrinkage) x that of the residuals, plus the squares of `unit` on its diagonal.
    unit = np.sqrt(shrinkage * variances + _MODERATION * np.median(variances))
    centre = means.mean(0)
    noise = residuals * (np.sqrt(1 - shrinkage) / unit)
    signal = ((means - centre) / unit).T
    if n_genes <= n_samples:
        solved = np.linalg.solve(noise.T @ noise + np.eye(n_genes), signal)
    else:
        solved = signal - noise.T @ np.linalg.solve(noise @ noise.T + np.eye(n_samples), noise @ signal)
    weights = solved.T / unit
    return weights, -(weights * (means + centre)).sum(1) / 2, means, np.sqrt(variances)
