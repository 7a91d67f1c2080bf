"""A model of genes and clinical variables together, or of the clinical variables alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, singledispatch
from typing import Any, ClassVar

import msgspec
import numpy as np

from .._core.containers import as_matrix
from .._data import Classes, Data, Expression, Outcome
from .._data.clinical import Clinical, terms_of
from .._data.covariates import Adjustment, residuals
from .._data.studies import as_measured
from .linear import SAVED_CLASSIFIER, LinearLearner, fit_linear
from .parts import Part, require, require_shape
from .protocol import Reading


class ClinicalScores(Part, frozen=True):
    """What the clinical variables add to the scores of the genes."""

    levels: dict[str, list[str]]  # by column of obs; none for numbers
    means: np.ndarray  # by term; a gap takes it
    ranges: np.ndarray  # by term: the lowest and the highest value in training
    weights: np.ndarray  # scores x terms
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        require(self.intercepts.ndim == 1, "intercepts should be a list")
        require_shape((len(terms_of(self.levels)),), means=self.means)
        require_shape((len(self.means), 2), ranges=self.ranges)
        require_shape((len(self.intercepts), len(self.means)), weights=self.weights)

    def added_to(self, reading: Reading, values: np.ndarray) -> Reading:
        values = np.where(np.isnan(values), self.means, values)
        scores = reading.scores + np.column_stack([(values * own).sum(1) for own in self.weights]) + self.intercepts
        return Reading(scores, scores.argmax(1), reading.checks)


def given_clinical(data: Data) -> Data:
    """With the clinical variables among the covariates: genes then count only for what they add."""
    design = data.design
    if design.clinical is None:
        return data
    return replace(data, design=replace(design, covariates=design.clinical.added_to(design.covariates)))


@singledispatch
def _combine(outcome: Outcome, data: Data, standardised: np.ndarray, of_genes: np.ndarray | None) -> tuple[Any, ...]:
    """The weights and intercepts of the clinical terms, and the factor for the genes' adjusted scores."""
    if of_genes is None:
        linear = fit_linear(outcome, standardised, data)
        return linear.weights, linear.intercepts, 0.0
    linear = fit_linear(outcome, np.hstack([of_genes, standardised]), data)
    return linear.weights[:, 1:], linear.intercepts, float(linear.weights[0, 0])


@_combine.register
def _add_log_odds(
    outcome: Classes, data: Data, standardised: np.ndarray, of_genes: np.ndarray | None
) -> tuple[Any, ...]:
    """Inside the classes the adjusted genes say nothing of the clinical variables, so their log-odds add up."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(standardised, outcome.codes)
    weights = model.coef_
    intercepts = model.intercept_
    if len(weights) == 1:
        weights, intercepts = np.vstack([-weights, weights]) / 2, np.r_[-intercepts, intercepts] / 2
    return weights, intercepts, 1.0


@dataclass(frozen=True)
class ClinicalModel:
    of_genes: Any  # the model of the genes; None without any
    clinical: ClinicalScores
    score_spread: float  # as that of `Linear`, of genes and variables together

    def read(self, new: Expression) -> Reading:
        """Without the clinical variables; `clinical.added_to` completes it."""
        if self.of_genes is not None:
            return self.of_genes.read(new)
        n_samples = new.raw.n_samples
        return Reading(np.zeros((n_samples, len(self.clinical.intercepts))), np.zeros(n_samples, int), {})


@dataclass(frozen=True)
class ClinicalLearner:
    """For data that has passed `given_clinical`."""

    of_genes: LinearLearner
    is_foreign: ClassVar[bool] = False
    name: ClassVar[str] = SAVED_CLASSIFIER
    gives_log_odds: ClassVar[bool] = True

    def prepare(self, data: Data, excluded: np.ndarray) -> Callable[[np.ndarray], ClinicalModel]:
        return partial(_fit, data, self.of_genes.prepare(data, excluded))


def _fit(data: Data, fit_genes: Callable[[np.ndarray], Any], genes: np.ndarray) -> ClinicalModel:
    clinical: Clinical = data.design.clinical  # type: ignore[assignment]
    centred = clinical.filled - clinical.means
    unit = np.where(np.ptp(centred, axis=0) > 0, centred.std(0), np.inf)
    model = of_genes = None
    scores = explained = np.zeros((1, 1))
    if len(genes):
        model = fit_genes(genes)
        scores = model.linear.scores(model.scaled(as_measured(data, np.arange(data.n_samples))))
        covariates: Any = data.design.covariates
        # What the clinical variables explain of the genes' scores is theirs, and must not count twice.
        explained = Adjustment.fit(as_matrix(scores), data.outcome.terms, covariates).effects[-len(unit) :].T
        of_genes = scores - centred @ explained.T
    weights, intercepts, factor = _combine(data.outcome, data, centred / unit, of_genes)
    weights = weights / unit - factor * explained
    if model is not None:
        model = replace(model, linear=msgspec.structs.replace(model.linear, sharpness=factor * model.linear.sharpness))
    totals = factor * scores + centred @ weights.T
    spread = float(residuals(totals[:, -1] - totals[:, 0], data.outcome.terms).std())
    ranges = np.column_stack([clinical.filled.min(0), clinical.filled.max(0)])
    terms = ClinicalScores(clinical.levels, clinical.means, ranges, weights, intercepts - weights @ clinical.means)
    return ClinicalModel(model, terms, spread)


def score_unit(model: Any) -> float:
    """What a cut-off is measured in, so that it carries over from the folds' models to one that is surer."""
    judged = getattr(model, "linear", model)
    return getattr(judged, "score_spread", 0.0) or 1.0
