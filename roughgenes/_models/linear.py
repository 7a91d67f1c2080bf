"""The model that is saved: a scale, and linear scores on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import ClassVar

import numpy as np

from .._core.checks import check_count
from .._data import Classes, Data, Expression, Outcome
from .._data.covariates import residuals
from .lda import shrunken_lda
from .parts import Part, require, require_shape
from .protocol import Reading
from .reference import ReferenceChooser
from .scale import ReferenceScale


class Linear(Part, frozen=True):
    """Linear scores of the scaled panel genes: one for each class, or a single one for another outcome."""

    weights: np.ndarray  # scores x genes
    intercepts: np.ndarray
    means: np.ndarray  # scores x genes: each class's centre, or that of all samples
    spread: np.ndarray  # by gene, about those centres

    def __post_init__(self) -> None:
        require(self.weights.ndim == 2, "weights should be a table")
        require_shape(self.weights.shape, means=self.means)
        require_shape(self.weights.shape[:1], intercepts=self.intercepts)
        require_shape(self.weights.shape[1:], spread=self.spread)
        require((self.spread > 0).all(), "spread should be positive")

    def imputed(self, values: np.ndarray) -> np.ndarray:
        """A missing value takes the point between the centres, which favours none."""
        return np.where(np.isnan(values), self.means.mean(0), values)

    def scores(self, values: np.ndarray) -> np.ndarray:
        values = self.imputed(values)
        # Summed row by row: a matrix product could round differently with the number of samples.
        return np.column_stack([(values * weights).sum(1) for weights in self.weights]) + self.intercepts

    def distance(self, values: np.ndarray) -> np.ndarray:
        """To the nearest centre: the root mean square over the genes, in standard deviations."""
        values = self.imputed(values)
        return np.sqrt(np.min([(((values - mean) / self.spread) ** 2).mean(1) for mean in self.means], axis=0))


@singledispatch
def fit_linear(outcome: Outcome, values: np.ndarray, data: Data) -> Linear:
    """`values` are the scaled panel genes of the samples of `data`."""
    raise NotImplementedError


@fit_linear.register
def _fit_discriminant(outcome: Classes, values: np.ndarray, data: Data) -> Linear:
    return Linear(*shrunken_lda(values, outcome.codes))


def read_linear(scale: ReferenceScale, linear: Linear, values: np.ndarray) -> Reading:
    """`values` are the panel genes and then the reference genes, as given."""
    genes, reference = np.split(values.astype(float), [len(linear.spread)], axis=1)
    scaled = scale.apply(genes, reference)
    scores = linear.scores(scaled)
    missing = np.isnan(scaled).mean(1)
    if reference.size:
        missing = np.maximum(missing, np.isnan(reference).mean(1))
    checks = {"distance": linear.distance(scaled), "slope": scale.slope(reference), "missing": missing}
    return Reading(scores, scores.argmax(1), checks)


@dataclass(frozen=True)
class LinearModel:
    genes: np.ndarray  # columns of the training data
    reference: np.ndarray
    scale: ReferenceScale
    linear: Linear

    def read(self, new: Expression) -> Reading:
        return read_linear(self.scale, self.linear, new.raw.columns(np.concatenate([self.genes, self.reference])))


def _sensitivity(data: Data, genes: np.ndarray) -> float:
    """How far a shift of all these genes by 1 would move a score, in its standard deviations."""
    values = data.logged.matrix.columns(genes).astype(float)
    weights = fit_linear(data.outcome, values, data).weights
    spread = residuals(values @ weights.T, data.outcome.terms).std(0)
    return float(np.sqrt(np.mean((weights.sum(1) / (spread + 1e-12)) ** 2)))


@dataclass(frozen=True)
class LinearLearner:
    """Fits the model of saved panels."""

    findable: np.ndarray | None = None  # by gene: new data can be matched on it
    n_reference: int | None = None
    is_foreign: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.n_reference is not None:
            check_count("n_reference", self.n_reference, 0)

    def prepare(self, data: Data, excluded: np.ndarray) -> Callable[[np.ndarray], LinearModel]:
        allowed = np.ones(data.n_genes, bool) if self.findable is None else self.findable.copy()
        allowed[excluded] = False
        return partial(self._fit, data, ReferenceChooser(data, allowed))

    def _fit(self, data: Data, chooser: ReferenceChooser, genes: np.ndarray) -> LinearModel:
        takes_all = len(genes) >= data.eligible.sum()  # no gene is left to serve, so the sensitivity is not needed
        reference, scale = chooser.choose(genes, 0 if takes_all else _sensitivity(data, genes), self.n_reference)
        measured = data.expression.raw.columns(np.concatenate([genes, reference]), copies=8)
        values = scale.apply(*np.split(measured.astype(float), [len(genes)], axis=1))
        known = ~np.isnan(values)
        if not known.all():
            values = np.where(known, values, values.sum(0, where=known) / np.maximum(known.sum(0), 1))
        return LinearModel(genes, reference, scale, fit_linear(data.outcome, data.without_covariates(values), data))
