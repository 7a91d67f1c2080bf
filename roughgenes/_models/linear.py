"""The model that is saved: a scale, and linear scores on it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial, singledispatch
from typing import Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from .._core.checks import check_count
from .._core.compiled import kernel
from .._core.threads import blocks, run
from .._data import Classes, Data, Expression, Outcome
from .._data.covariates import residuals
from .._stats.order import evenly_spaced
from .._stats.selection_bias import real_shares, sharpness
from .lda import shrinkage_for, shrunken_lda
from .parts import Part, require, require_shape
from .profiles import MOST_REFERENCE, Profiles, profile_genes
from .protocol import Reading
from .reference import ReferenceChooser
from .scale import ReferenceScale

SAVED_CLASSIFIER = "lda"
_MOST_CORRELATED = 100  # genes; a larger panel keeps no correlations, and can lose a gene at little cost anyway
_MOST_PROFILED = 3000  # samples
_VALUES_AT_ONCE = 2**17  # they stay in the processor's cache


class Scale(Protocol):
    """Puts panel genes on a model's scale, each sample by its own reference genes."""

    def apply(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray: ...

    def slope(self, reference: np.ndarray) -> np.ndarray: ...


class Chosen(NamedTuple):
    genes: np.ndarray
    is_given: np.ndarray  # by gene: named by the user, and not the pick of the training samples


@kernel
def _sums_and_squares(
    values: np.ndarray, weights: np.ndarray, means: np.ndarray, spread: np.ndarray, fill: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Row by row: a matrix product could round differently with the number of samples."""
    sums = np.empty((len(values), len(weights)))
    least = np.full(len(values), np.inf)
    precisions = 1 / spread
    for row in range(len(values)):
        for score in range(len(weights)):
            total = squares = 0.0
            for gene in range(len(spread)):
                value = fill[gene] if np.isnan(values[row, gene]) else values[row, gene]
                total += value * weights[score, gene]
                squares += ((value - means[score, gene]) * precisions[gene]) ** 2
            sums[row, score] = total
            least[row] = min(least[row], squares)
    return sums, least


def _missing_share(values: np.ndarray) -> np.ndarray:
    gaps = np.isnan(values)
    return gaps.mean(1) if gaps.any() else np.zeros(len(values))


class Linear(Part, frozen=True):
    """Linear scores of the scaled panel genes: one for each class, or a single one for another outcome."""

    weights: np.ndarray  # scores x genes
    intercepts: np.ndarray
    means: np.ndarray  # scores x genes: each class's centre, or that of all samples
    spread: np.ndarray  # by gene, about those centres
    # Genes x genes, shrunken: by them a missing gene is predicted from the others.
    correlations: np.ndarray | None = None
    sharpness: float = 1.0  # multiplies the scores, so that they hold in new samples

    def __post_init__(self) -> None:
        require(self.weights.ndim == 2, "weights should be a table")
        require_shape(self.weights.shape, means=self.means)
        require_shape(self.weights.shape[:1], intercepts=self.intercepts)
        require_shape(self.weights.shape[1:], spread=self.spread)
        require((self.spread > 0).all(), "spread should be positive")
        if self.correlations is not None:
            require_shape(self.spread.shape * 2, correlations=self.correlations)

    def imputed(self, values: np.ndarray) -> np.ndarray:
        """A missing value takes the point between the centres, which favours none."""
        return np.where(np.isnan(values), self.means.mean(0), values)

    @property
    def score_spread(self) -> float:
        """Of two classes: the standard deviation of the log-odds inside a class."""
        loadings = self.sharpness * (self.weights[-1] - self.weights[0]) * self.spread
        return float(np.sqrt(loadings @ (loadings if self.correlations is None else self.correlations @ loadings)))

    def _judged(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores; and the distance to the nearest centre, as the root mean square in standard deviations."""
        arrays = (np.array(one, float, order="C") for one in (values, self.weights, self.means, self.spread))
        sums, squares = _sums_and_squares(*arrays, self.means.mean(0))
        return self.sharpness * (sums + self.intercepts), np.sqrt(squares / len(self.spread))

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self._judged(values)[0]

    def _read_rows(self, scale: Scale, values: np.ndarray) -> tuple[np.ndarray, ...]:
        genes, reference = (part.astype(float) for part in np.split(values, [len(self.spread)], axis=1))
        if isinstance(scale, ReferenceScale):
            scaled, slope = scale.apply_and_slope(genes, reference)
        else:
            scaled = scale.apply(genes, reference)
            slope = scale.slope(reference)
        return *self._judged(scaled), slope, np.maximum(_missing_share(scaled), _missing_share(reference))

    def read(self, scale: Scale, values: np.ndarray) -> Reading:
        """`values` are the panel genes and then the reference genes, as given."""
        pieces = blocks(len(values), 1 + _VALUES_AT_ONCE // values.shape[1])
        parts = run(lambda rows: self._read_rows(scale, values[rows]), pieces)
        scores, distance, slope, missing = map(np.concatenate, zip(*parts, strict=True))
        return Reading(scores, scores.argmax(1), {"distance": distance, "slope": slope, "missing": missing})


def contrasts(by_score: np.ndarray, positive: int) -> np.ndarray:
    """The rows of two classes as one, for the log-odds of the positive class. Other scores stay as they are."""
    return by_score[[positive]] - by_score[[1 - positive]] if len(by_score) == 2 else by_score


@singledispatch
def fit_linear(outcome: Outcome, values: np.ndarray, data: Data) -> Linear:
    """`values` are the scaled panel genes of the samples of `data`."""
    raise NotImplementedError


@fit_linear.register
def _fit_discriminant(outcome: Classes, values: np.ndarray, data: Data) -> Linear:
    return Linear(*shrunken_lda(values, outcome.codes))


@singledispatch
def fit_for_other_studies(outcome: Outcome, values: np.ndarray, data: Data, extra_variance: Any) -> Linear:
    """As `fit_linear`, where another study is expected to add this variance to each gene."""
    return fit_linear(outcome, values, data)


@fit_for_other_studies.register
def _fit_cautious_discriminant(outcome: Classes, values: np.ndarray, data: Data, extra_variance: Any) -> Linear:
    return Linear(*shrunken_lda(values, outcome.codes, extra_variance))


@singledispatch
def fit_sharpness(outcome: Outcome, linear: Linear, values: np.ndarray, data: Data, chosen: Chosen) -> float:
    return linear.sharpness


@fit_sharpness.register
def _log_odds_sharpness(outcome: Classes, linear: Linear, values: np.ndarray, data: Data, chosen: Chosen) -> float:
    n_units = int(data.units.max()) + 1
    candidates = data.eligible.copy()
    candidates[chosen.genes] = True
    shares = real_shares(data.logged.moments, candidates, chosen.genes, chosen.is_given, n_units)
    return sharpness(linear.weights, linear.means, values - linear.means[outcome.codes], shares, n_units)


def fitted_linear(data: Data, chosen: Chosen, values: np.ndarray, extra_variance: Any = None) -> Linear:
    """On the scaled panel genes of the samples of `data`."""
    values = data.without_covariates(values)
    if extra_variance is None:
        linear = fit_linear(data.outcome, values, data)
    else:
        linear = fit_for_other_studies(data.outcome, values, data, extra_variance)
    linear = msgspec.structs.replace(linear, sharpness=fit_sharpness(data.outcome, linear, values, data, chosen))
    if values.shape[1] > _MOST_CORRELATED:
        return linear
    deviations = (values - linear.means[data.outcome.groups]) / linear.spread
    correlations = (1 - shrinkage_for(*values.shape)) * deviations.T @ deviations / len(values)
    np.fill_diagonal(correlations, 1)
    return msgspec.structs.replace(linear, correlations=correlations.round(4))


def filled_with_means(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return values if known.all() else np.where(known, values, values.sum(0, where=known) / np.maximum(known.sum(0), 1))


@dataclass(frozen=True)
class LinearModel:
    genes: np.ndarray  # columns of the training data
    reference: np.ndarray
    scale: Any
    linear: Linear
    profiles: Profiles | None = None
    profiled: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the genes of the profiles

    def read(self, new: Expression) -> Reading:
        values = new.raw.columns(np.concatenate([self.genes, self.reference, self.profiled]))
        return read_with_profiles(self.scale, self.linear, self.profiles, values)

    def scaled(self, new: Expression) -> np.ndarray:
        values = new.raw.columns(np.concatenate([self.genes, self.reference])).astype(float)
        return self.linear.imputed(self.scale.apply(*np.split(values, [len(self.genes)], axis=1)))


def read_with_profiles(scale: Scale, linear: Linear, profiles: Profiles | None, values: np.ndarray) -> Reading:
    """`values` are the panel genes, the reference genes and the profiles' genes, as given."""
    if profiles is None:
        return linear.read(scale, values)
    own, profiled = np.split(values, [values.shape[1] - profiles.means.shape[1]], axis=1)
    reading = linear.read(scale, own)
    reference = own[:, len(linear.spread) :]
    pieces = blocks(len(values), 1 + _VALUES_AT_ONCE // values.shape[1])
    parts = run(lambda rows: profiles.checks(*_scaled(scale, profiled[rows], reference[rows])), pieces)
    checks = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return reading._replace(checks=reading.checks | checks)


def _scaled(scale: Scale, profiled: np.ndarray, reference: np.ndarray) -> list[np.ndarray]:
    """The profiles' genes and the first reference genes, on the model's scale."""
    values = np.hstack([profiled, reference[:, :MOST_REFERENCE]], dtype=float)
    return np.split(scale.apply(values, reference.astype(float)), [profiled.shape[1]], axis=1)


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
    with_profiles: bool = False  # they change no call, so only a panel that is saved needs them
    given: tuple[int, ...] = ()  # the columns that the user has named for the panel
    reference: tuple[int, ...] = ()  # the columns that the user has named as reference genes
    is_foreign: ClassVar[bool] = False
    name: ClassVar[str] = SAVED_CLASSIFIER
    gives_log_odds: ClassVar[bool] = True

    def chosen(self, genes: np.ndarray) -> Chosen:
        return Chosen(genes, np.isin(genes, self.given) if self.given else np.zeros(len(genes), bool))

    def __post_init__(self) -> None:
        if self.n_reference is not None:
            check_count("n_reference", self.n_reference, 0)

    def prepare(self, data: Data, excluded: np.ndarray) -> Callable[[np.ndarray], LinearModel]:
        if self.reference and (data.design.studies is not None or getattr(data, "background", None) is not None):
            raise ValueError(
                "reference_genes is for one study's own values: it does not go with several studies or with ranks."
            )
        allowed = np.ones(data.n_genes, bool) if self.findable is None else self.findable.copy()
        allowed[excluded] = False
        return prepare_linear(data, self, allowed)


@singledispatch
def prepare_linear(data: Data, learner: LinearLearner, allowed: np.ndarray) -> Callable[[np.ndarray], Any]:
    """`allowed` are the genes that may serve as reference genes."""
    return partial(_fit, learner, ReferenceChooser(data, allowed))


def _fit(learner: LinearLearner, chooser: ReferenceChooser, genes: np.ndarray) -> LinearModel:
    data = chooser.data
    if learner.reference:
        reference, scale = chooser.named(np.array(learner.reference))
    else:
        takes_all = len(genes) >= data.eligible.sum()  # no gene is left to serve, so the sensitivity is not needed
        reference, scale = chooser.choose(genes, 0 if takes_all else _sensitivity(data, genes), learner.n_reference)
    measured = data.expression.raw.columns(np.concatenate([genes, reference]), copies=8)
    values = filled_with_means(scale.apply(*np.split(measured.astype(float), [len(genes)], axis=1)))
    model = LinearModel(genes, reference, scale, fitted_linear(data, learner.chosen(genes), values))
    return _with_profiles(model, data, chooser.allowed) if learner.with_profiles else model


def _with_profiles(model: LinearModel, data: Data, allowed: np.ndarray) -> LinearModel:
    genes, n_markers = profile_genes(data, allowed, model.genes)
    groups = data.outcome.groups
    each = _MOST_PROFILED // (groups.max() + 1) + 1
    rows = np.sort(np.concatenate([evenly_spaced(np.flatnonzero(groups == code), each) for code in np.unique(groups)]))
    matrix = data.expression.raw if len(rows) == len(groups) else data.expression.raw.take_samples(rows)
    measured = np.split(matrix.columns(np.concatenate([genes, model.reference])), [len(genes)], axis=1)
    values, reference = map(filled_with_means, _scaled(model.scale, *measured))
    with_level = model.scale.kind == "log" and not len(model.reference)
    profiles = Profiles.fit(values, reference, groups[rows], n_markers, with_level=with_level)
    return replace(model, profiles=profiles, profiled=genes)
