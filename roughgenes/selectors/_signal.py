"""Whether the best genes part the classes better than they would part shuffled labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from .._core.threads import gene_blocks, run
from .._gate import Data
from .._gate.covariates import orthonormal_basis
from ..scores.moments import Moments, class_moments
from ..scores.order import best_first, by_first_appearance, canonical_samples, evenly_spaced
from ..scores.permutations import shuffled_labels
from ..scores.scaling import scaled
from ..scores.separation import OFFSET

DOUBTFUL = 0.05  # above this p-value, every method warns
HOPELESS = 0.2  # above this, `panel` chooses no genes by itself
_N_BEST = 10
_MOST_UNITS = 1000
_SHUFFLES = (20, 180)  # the second batch only if the first leaves doubt


class _Units(NamedTuple):
    """What is shuffled: samples, or the mean of each subject in each class. Their order follows from their values."""

    values: np.ndarray  # scaled, without the covariates
    y: np.ndarray
    subjects: np.ndarray | None
    nuisance: np.ndarray  # an orthonormal basis of the covariates


def _bound(moments: Moments, genes: np.ndarray) -> float:
    """Bernstein's tail bound for the best class and gene, times their number. Unlike F, an outlier cannot fool it."""
    counts = moments.counts[:, None]
    best = genes[best_first(moments.between[genes] / moments.deviation[genes] ** 2, 50)]
    mean, share = moments.mean[best], counts / counts.sum()
    excess = np.abs(moments.means[:, best] - mean) * counts
    largest = np.maximum(moments.high[best] - mean, mean - moments.low[best]) * np.maximum(share, 1 - share)
    exponent = excess**2 / (2 * moments.deviation[best] ** 2 * counts * (1 - share) + 2 * largest * excess / 3)
    tail = 2 * (len(counts) if len(counts) > 2 else 1) * np.exp(-exponent.max())
    # The bound is loose in small samples. F is sharper, and with a wide margin safe for genes without outliers.
    tame, df = best[largest.max(0) < 4 * moments.deviation[best]], (len(counts) - 1, counts.sum() - len(counts))
    if len(tame) and counts.min() >= 10:
        ratio = (moments.between[tame] / (moments.within[tame] + 1e-9 * moments.between[tame] + 1e-300)).max()
        tail = min(tail, 1e4 * fdtrc(*df, ratio * df[1] / df[0]))
    return float(len(genes) * tail)


def _rows_of_some_units(data: Data, genes: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The same number of units from each class, which spares the rare ones."""
    if len(np.unique(unit)) <= _MOST_UNITS:
        return np.arange(len(unit))
    bright = np.sort(genes[best_first(data.normalized.moments.mean[genes], 16)])
    order, n_classes = canonical_samples(data.normalized.matrix.columns(bright)), len(data.classes)
    each = max(2, _MOST_UNITS // n_classes)
    kept = [evenly_spaced(pd.unique(unit[order][data.y[order] == c]), each) for c in range(n_classes)]
    return np.flatnonzero(np.isin(unit, np.concatenate(kept)))


def _units(data: Data, genes: np.ndarray) -> _Units:
    unit = np.arange(len(data.y)) if data.subjects is None else data.subjects * len(data.classes) + data.y
    rows, matrix, moments = _rows_of_some_units(data, genes, unit), data.normalized.matrix, data.normalized.moments
    _, first, unit = np.unique(unit[rows], return_index=True, return_inverse=True)
    matrix = matrix.keep_samples(np.isin(np.arange(len(data.y)), rows))
    if len(first) < len(rows):
        values = class_moments(matrix, unit).means[:, genes]
        deviation = values.std(0)
    else:
        values, deviation, first = matrix.columns(genes), moments.deviation[genes], np.arange(len(rows))
        unit = first
    order = canonical_samples(values)
    values = scaled(values, moments.mean[genes], deviation + OFFSET * np.median(deviation), rows=order)
    nuisance = np.zeros((len(order), 0), np.float32)
    if data.design is not None:
        design = pd.DataFrame(data.design.values[rows]).groupby(unit).mean().to_numpy()
        nuisance = orthonormal_basis(design[order]).astype(np.float32)
        values = values - nuisance @ (nuisance.T @ values)
        deviation = values.std(0)
        values /= deviation + OFFSET * np.median(deviation) + 1e-6
    samples = rows[first][order]
    subjects = None if data.subjects is None else by_first_appearance(data.subjects[samples])
    return _Units(values, by_first_appearance(data.y[samples]), subjects, nuisance)


def _statistics(units: _Units, labellings: np.ndarray) -> np.ndarray:
    """By labelling: the variance between the classes, summed over its best genes."""
    n_classes = int(units.y.max()) + 1
    contrasts = (labellings == np.arange(n_classes if n_classes > 2 else 1)[:, None, None]).astype(np.float32)
    contrasts -= contrasts.mean(2, keepdims=True)
    contrasts -= contrasts @ units.nuisance @ units.nuisance.T
    contrasts /= np.linalg.norm(contrasts, axis=2, keepdims=True) + 1e-3
    stacked = contrasts.reshape(-1, len(units.y))

    def best(variances: np.ndarray) -> np.ndarray:
        return np.partition(variances, -min(_N_BEST, variances.shape[1]), axis=1)[:, -_N_BEST:]

    def of_genes(genes: slice) -> np.ndarray:
        return best(np.square(stacked @ units.values[:, genes]).reshape(*contrasts.shape[:2], -1).sum(0))

    pieces = gene_blocks(units.values.shape[1], contrasts[..., 0].size * 4)
    return best(np.hstack(run(of_genes, pieces, "Testing for signal"))).sum(1, dtype=float)


def signal_p_value(data: Data, genes: np.ndarray, random_state: int | None) -> float:
    """An upper bound where that is small enough; otherwise from shuffles, in which subjects stay whole."""
    genes = np.flatnonzero(data.eligible) if data.screen is not None else genes  # the screen has read the labels
    if data.subjects is None and data.design is None:
        views = ("filled", "normalized") if data.kind == "intensities" else ("normalized",)
        for view in views:
            if (bound := _bound(getattr(data, view).moments, genes)) < 0.01:
                return bound
    units, rng, null = _units(data, genes), np.random.default_rng(random_state), np.zeros(0)
    for n_shuffles in _SHUFFLES:
        shuffles = [shuffled_labels(units.y, units.subjects, rng) for _ in range(n_shuffles)]
        # A very small design often draws its own split again, which is no evidence against it.
        others = [y for y in shuffles if len(y) > 30 or (by_first_appearance(y) != units.y).any()]
        observed, *more = _statistics(units, np.array([units.y, *others]))
        null = np.append(null, more)
        n_as_good = int((null >= observed * (1 - 1e-5)).sum())
        if len(null) >= 10 and (observed > null.mean() + 6 * null.std() or n_as_good > 0.6 * len(null)):
            break
    return n_as_good / max(1, len(null))
