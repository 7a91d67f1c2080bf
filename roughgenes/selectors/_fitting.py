"""Input for the methods that run an iterative solver, whose result would otherwise follow the order of the samples."""

import warnings

import numpy as np

from .._core.matrix import copied
from .._core.threads import serial_openmp
from .._data import Data
from .._stats.order import best_first, by_first_appearance, canonical_samples
from .._stats.scaling import scaled


def solver_input(data: Data, genes: np.ndarray, *, min_max: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Standardised or min-max scaled genes and the labels, with samples and classes in a canonical order."""
    moments, values = data.given.moments, data.given.matrix.columns(genes, copies=4)
    origin, unit = (moments.low, moments.span) if min_max else (moments.mean, moments.deviation)
    order = canonical_samples(values[:, best_first(moments.mean[genes], 16)])
    origin, unit = origin[genes], unit[genes].astype(np.float32).astype(float)
    return scaled(values, origin, unit, rows=order), by_first_appearance(data.y[order])


def cluster_genes(values: np.ndarray, n_clusters: int, random_state: int | None) -> np.ndarray:
    """K-means on the columns."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    model = KMeans(min(n_clusters, values.shape[1]), n_init=1, max_iter=100, random_state=random_state, copy_x=False)
    with serial_openmp(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # copies of a gene can leave clusters empty
        return model.fit_predict(copied(values.T, np.float32))
