"""Whether the best genes part the classes better than they would part shuffled labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from .._core.threads import gene_blocks, run
from .._data import Classes, Data, Outcome
from .._data.covariates import orthonormal_basis
from .._stats.moments import Moments, class_moments
from .._stats.order import best_first, by_first_appearance, canonical_samples, evenly_spaced
from .._stats.permutations import shuffled_labels
from .._stats.scaling import scaled
from .._stats.separation import OFFSET

DOUBTFUL = 0.05  # above this p-value, every method warns
HOPELESS = 0.2  # above this, `panel` chooses no genes by itself
CANNOT_TEST = np.nan  # the p-value of a design that has too few ways to shuffle for any result to reach DOUBTFUL
_CERTAIN = 0.01  # a tail bound below this spares the shuffles
_N_BEST = 10
_MOST_UNITS = 1000
_MOST_DENSE_VALUES = 2**25
_SHUFFLES = (24, 200)  # the second batch only if the first leaves doubt
_CLEAR_LEAD = 6  # standard deviations of the shuffles
_CLEARLY_NOTHING = 0.6  # the share of shuffles that do as well


@singledispatch
def signal_p_value(outcome: Outcome, data: Data, genes: np.ndarray, random_state: int | None) -> float:
    """The chance that these genes would look as good if the outcome had nothing to do with them."""
    raise NotImplementedError


def _bound(moments: Moments, genes: np.ndarray) -> float:
    """Bernstein's tail bound for the best class and gene, times their number. Unlike F, an outlier cannot fool it."""
    counts = moments.counts[:, None]
    best = genes[best_first(moments.between[genes] / moments.deviation[genes] ** 2, 50)]
    mean = moments.mean[best]
    share = counts / counts.sum()
    excess = np.abs(moments.means[:, best] - mean) * counts
    largest = np.maximum(moments.high[best] - mean, mean - moments.low[best]) * np.maximum(share, 1 - share)
    exponent = excess**2 / (2 * moments.deviation[best] ** 2 * counts * (1 - share) + 2 * largest * excess / 3)
    tail = 2 * (len(counts) if len(counts) > 2 else 1) * np.exp(-exponent.max())
    # The bound is loose in small samples. F is sharper, and with a wide margin safe for genes without outliers.
    tame = best[largest.max(0) < 4 * moments.deviation[best]]
    if len(tame) and counts.min() >= 10:
        df = (len(counts) - 1, counts.sum() - len(counts))
        ratio = (moments.between[tame] / (moments.within[tame] + 1e-9 * moments.between[tame] + 1e-300)).max()
        tail = min(tail, 1e4 * fdtrc(*df, ratio * df[1] / df[0]))
    return float(len(genes) * tail)


class _Units:
    """What is shuffled: samples, or the mean of each subject in each class. Their order follows from their values."""

    def __init__(self, data: Data, genes: np.ndarray) -> None:
        view = data.expression.normalized
        self.genes = genes
        self.moments = view.moments
        unit = np.arange(data.n_samples) if data.subjects is None else data.subjects * len(data.classes.names) + data.y
        bright = genes[best_first(view.moments.mean[genes], 16)]
        order = canonical_samples(view.matrix.columns(bright))
        rows = np.flatnonzero(np.isin(unit, _some_of_each_class(unit[order], data.y[order])))
        self.matrix = view.matrix.keep_samples(np.isin(np.arange(data.n_samples), rows))
        # Units are numbered as their first sample comes in the canonical order.
        order = order[np.isin(order, rows)]
        place = np.empty(data.n_samples, int)
        place[order] = by_first_appearance(unit[order])
        self.unit = place[rows]
        samples = rows[np.unique(self.unit, return_index=True)[1]]
        self.y = by_first_appearance(data.y[samples])
        self.subjects = None if data.subjects is None else by_first_appearance(data.subjects[samples])
        self.nuisance = np.zeros((len(samples), 0), np.float32)  # an orthonormal basis of the covariates
        if data.design.covariates is not None:
            by_unit = pd.DataFrame(data.design.covariates.values[rows]).groupby(self.unit).mean().to_numpy()
            self.nuisance = orthonormal_basis(by_unit).astype(np.float32)

    def _scaled(self, genes: np.ndarray) -> np.ndarray:
        if len(self.y) < len(self.unit):
            values = class_moments(self.matrix.keep_genes(genes), self.unit).means
            deviation, order = values.std(0), None
        else:
            values = self.matrix.columns(genes)
            deviation, order = self.moments.deviation[genes], np.argsort(self.unit)
        values = scaled(values, self.moments.mean[genes], deviation + OFFSET * np.median(deviation), rows=order)
        if self.nuisance.shape[1]:
            values = values - self.nuisance @ (self.nuisance.T @ values)
            deviation = values.std(0)
            values /= deviation + OFFSET * np.median(deviation) + 1e-6
        return values

    @cached_property
    def _all_values(self) -> np.ndarray:
        return self._scaled(self.genes)

    def blocks(self) -> Iterator[np.ndarray]:
        """Units x genes, scaled and without the covariates, in as many pieces as keep memory bounded."""
        n_blocks = 1 + len(self.y) * len(self.genes) // _MOST_DENSE_VALUES
        if n_blocks == 1:
            return iter([self._all_values])
        return (self._scaled(self.genes[start::n_blocks]) for start in range(n_blocks))


def _some_of_each_class(unit: np.ndarray, y: np.ndarray) -> np.ndarray:
    """If there are too many units, the same number from each class, which spares the rare ones."""
    if len(every := pd.unique(unit)) <= _MOST_UNITS:
        return every
    n_classes = y.max() + 1
    each = max(2, _MOST_UNITS // n_classes)
    return np.concatenate([evenly_spaced(pd.unique(unit[y == c]), each) for c in range(n_classes)])


def _best_variances(units: _Units, labellings: np.ndarray) -> np.ndarray:
    """Labellings x genes: the variance between the classes, for the best genes of each labelling."""
    n_classes = int(units.y.max()) + 1
    contrasts = (labellings == np.arange(n_classes if n_classes > 2 else 1)[:, None, None]).astype(np.float32)
    contrasts -= contrasts.mean(2, keepdims=True)
    contrasts -= contrasts @ units.nuisance @ units.nuisance.T
    contrasts /= np.linalg.norm(contrasts, axis=2, keepdims=True) + 1e-3
    stacked = contrasts.reshape(-1, len(units.y))

    def best(variances: np.ndarray) -> np.ndarray:
        return np.partition(variances, -min(_N_BEST, variances.shape[1]), axis=1)[:, -_N_BEST:]

    def best_of(values: np.ndarray) -> np.ndarray:
        return best(np.square(stacked @ values).reshape(*contrasts.shape[:2], -1).sum(0))

    found = []
    for values in units.blocks():
        pieces = [values[:, genes] for genes in gene_blocks(values.shape[1], 4 * len(stacked))]
        found += run(best_of, pieces, "Testing for signal")
    return best(np.hstack(found)).astype(float)


@dataclass(frozen=True)
class Shuffles:
    """Row 0 is of the true outcome and the others of shuffled ones; the columns are each row's best genes."""

    strengths: np.ndarray

    @cached_property
    def _statistics(self) -> np.ndarray:
        """The sum sees many weak markers, the maximum a single clear one."""
        return np.column_stack([self.strengths.sum(1), self.strengths.max(1)])

    @cached_property
    def p_value(self) -> float:
        """The two statistics are standardised over all rows alike, so that taking the larger keeps the level."""
        centred = self._statistics - self._statistics.mean(0)
        lead = (centred / (centred.std(0) + 1e-300)).max(1)
        return float(np.mean(lead >= lead[0] - 1e-4))

    @property
    def is_settled(self) -> bool:
        observed, null = self._statistics[0], self._statistics[1:]
        is_clear = self.p_value <= DOUBTFUL and (observed > null.mean(0) + _CLEAR_LEAD * null.std(0)).any()
        return bool(is_clear or self.p_value > _CLEARLY_NOTHING)


def _distinct_labellings(units: _Units, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The true labels, then batches of shuffled ones. A small design draws the same partition again: it counts once."""
    seen = {units.y.tobytes()}
    batch = [units.y]
    for n_shuffles in _SHUFFLES:
        for _ in range(n_shuffles):
            y = shuffled_labels(units.y, units.subjects, rng)
            first_seen = np.argsort((y == np.arange(y.max() + 1)[:, None]).argmax(1))
            if (partition := np.argsort(first_seen)[y].tobytes()) not in seen:
                seen.add(partition)
                batch.append(y)
        if batch and len(seen) >= 1 / DOUBTFUL:
            yield np.array(batch)
            batch = []


@signal_p_value.register
def _of_classes(outcome: Classes, data: Data, genes: np.ndarray, random_state: int | None) -> float:
    """An upper bound where that is small enough; otherwise from shuffles, in which subjects stay whole."""
    if data.screen is not None:  # it has read the labels
        genes = np.flatnonzero(data.eligible)
    if data.subjects is None and data.design.covariates is None:
        if data.expression.kind == "intensities" and (bound := _bound(data.given.moments, genes)) < _CERTAIN:
            return bound
        if (bound := _bound(data.logged.moments, genes)) < _CERTAIN:
            return bound
    units = _Units(data, genes)
    p_value, strengths = CANNOT_TEST, []
    for labellings in _distinct_labellings(units, np.random.default_rng(random_state)):
        strengths.append(_best_variances(units, labellings))
        shuffles = Shuffles(np.vstack(strengths))
        p_value = shuffles.p_value
        if shuffles.is_settled:
            break
    return p_value
