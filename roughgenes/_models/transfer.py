"""Models that are trained for other studies: on ranks, or on several studies that each have their own scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._core.checks import listing
from .._data import Expression
from .._data.coding import from_ct
from .._data.kind import Kind
from .._data.studies import PooledData
from .._stats.order import best_first
from .._stats.pooling import StudySums, pool
from .._stats.sample_ranks import ranks_among
from .cohort import fewest_in_cohort, kind_of_few, own_scale, read_cohort, standardised
from .linear import Linear, LinearLearner, LinearModel, filled_with_means, fitted_linear, prepare_linear
from .parts import Part, require, require_shape
from .protocol import Reading
from .scale import ReferenceScale

_N_REFERENCE = 12
_BRIGHT_SHARE = 0.2  # of the genes, among which the reference genes are the steadiest
_PAST_ANY_RUN = 61  # cycles
_NEGATIVE_SHARE = 0.2
_TYPICAL_AGREEMENT = 0.5  # the least rank correlation of gene levels that two platforms usually have


class RankScale(Part, frozen=True, tag_field="method", tag="ranks"):
    """Each panel gene as the share of the reference genes that are lower in the same sample."""

    levels: np.ndarray  # the reference genes' usual shares, ascending
    is_ct: bool = False  # the values are Ct values

    def __post_init__(self) -> None:
        require(
            self.levels.ndim == 1 and len(self.levels) and (np.diff(self.levels) >= 0).all(), "levels should ascend"
        )

    @property
    def kind(self) -> str:
        return "ranks"

    def apply(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
        if self.is_ct:
            values, reference = from_ct(values, _PAST_ANY_RUN), from_ct(reference, _PAST_ANY_RUN)
        return ranks_among(values, reference, self.levels).astype(float)

    def slope(self, reference: np.ndarray) -> np.ndarray:
        """By sample: 1, or near 0 if it holds ratios or z-scores, which scatter about 0 in no order of the genes."""
        some = reference[:, :: 1 + reference.shape[1] // 200]
        ranks = pd.DataFrame(some).rank(axis=1).to_numpy()
        usual = np.where(np.isnan(some), np.nan, np.arange(some.shape[1]))
        agreement = (standardised(ranks.T)[0] * standardised(usual.T)[0]).sum(0) / np.maximum((some == some).sum(1), 1)
        is_centred = (some < 0).mean(1) > _NEGATIVE_SHARE
        return np.where(is_centred, np.minimum(agreement / _TYPICAL_AGREEMENT, 1), 1)


class StudyScale(Part, frozen=True):
    """Puts samples of one training study on the scale that the studies share."""

    study: str
    scale: ReferenceScale
    reference: np.ndarray  # its own among the panel's reference genes
    baseline: np.ndarray  # by panel gene
    unit: float

    def __post_init__(self) -> None:
        require_shape(self.scale.levels.shape, reference=self.reference)
        require(self.unit > 0, "a study's unit should be positive")

    def apply(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
        return self.scale.apply(values, reference[:, self.reference.astype(int)]) / self.unit - self.baseline

    def slope(self, reference: np.ndarray) -> np.ndarray:
        return np.ones(len(reference))  # its reference genes are all bright, and show none


class StudiesScale(Part, frozen=True, tag_field="method", tag="studies"):
    """A sample needs the scale of its study: that of a training study, or that of its own cohort."""

    studies: list[StudyScale]

    @property
    def kind(self) -> str:
        kinds = {study.scale.kind for study in self.studies}
        return kinds.pop() if len(kinds) == 1 else "mixed"

    def of(self, study: str) -> StudyScale | None:
        return next((scale for scale in self.studies if scale.study == study), None)


def merged(readings: list[Reading], places: list[np.ndarray]) -> Reading:
    """One reading from those of parts of the samples. A check that a part lacks is NaN there."""
    order = np.argsort(np.concatenate(places))
    names = {name for reading in readings for name in reading.checks}
    checks = {
        name: np.concatenate([one.checks.get(name, np.full(len(one.scores), np.nan)) for one in readings])[order]
        for name in names
    }
    scores = np.concatenate([reading.scores for reading in readings])[order]
    return Reading(scores, scores.argmax(1), checks)


def cohort_values(values: np.ndarray, n_genes: int, kind: Kind) -> np.ndarray:
    """The panel genes, which come first, on the cohort's own log-like scale."""
    genes, reference = np.split(values.astype(float), [n_genes], axis=1)
    scale, used = own_scale(kind, genes, reference)
    return scale.apply(genes, reference[:, used])


@dataclass(frozen=True)
class StudiesModel:
    genes: np.ndarray
    reference: np.ndarray
    scale: StudiesScale
    linear: Linear
    normalize: str | None
    profiles: None = None
    profiled: tuple[()] = ()

    def _by_study(self, new: Any) -> list[tuple[np.ndarray, np.ndarray, StudyScale | None]]:
        values = new.raw.columns(np.concatenate([self.genes, self.reference]))
        parts = []
        for study in np.unique(new.studies):
            rows = np.flatnonzero(new.studies == study)
            scale = self.scale.of(study)
            if scale is None and len(rows) < fewest_in_cohort(len(self.linear.means)):
                raise ValueError(f"study {listing([study])} has too few test samples for a scale of its own")
            parts.append((rows, values[rows], scale))
        return parts

    def _as_cohort(self, values: np.ndarray) -> np.ndarray:
        kind = kind_of_few(values, len(self.genes), self.normalize, self.scale.kind)
        return cohort_values(values, len(self.genes), kind)

    def read(self, new: Expression) -> Reading:
        parts = self._by_study(new)
        readings = [
            read_cohort(self.linear, self._as_cohort(values)) if scale is None else self.linear.read(scale, values)
            for _, values, scale in parts
        ]
        return merged(readings, [rows for rows, _, _ in parts])

    def scaled(self, new: Expression) -> np.ndarray:
        """The panel genes on the shared scale, a new study taken to have as many samples of each class."""
        scaled = np.empty((new.raw.n_samples, len(self.genes)))
        spread = np.sqrt(self.linear.spread**2 + self.linear.means.var(0))
        for rows, values, scale in self._by_study(new):
            if scale is None:
                scaled[rows] = self.linear.means.mean(0) + spread * standardised(self._as_cohort(values))[0]
            else:
                scaled[rows] = scale.apply(*np.split(values.astype(float), [len(self.genes)], axis=1))
        return self.linear.imputed(scaled)


@dataclass(frozen=True)
class _StudiesFitter:
    data: PooledData
    allowed: np.ndarray
    learner: LinearLearner

    @cached_property
    def _steady_genes(self) -> np.ndarray:
        """Bright in every study that shows levels, measured in all, and steady; the steadiest first."""
        studies = self.data.study_values.values()
        genes = np.flatnonzero(self.allowed & self.data.eligible & np.all([one.measurable for one in studies], axis=0))
        if not len(genes):
            return genes
        # In ratios to a common reference all genes have about the same level, which says nothing of brightness.
        with_levels = [one for one in studies if one.levels[genes].std() > 1.5 * one.unit] or list(studies)
        brightness = np.min([rankdata(one.levels[genes]) for one in with_levels], axis=0)
        bright = genes[best_first(brightness, max(int(_BRIGHT_SHARE * len(genes)), 4 * _N_REFERENCE))]
        return bright[best_first(-self.data.expression.normalized.moments.deviation[bright])]

    def __call__(self, genes: np.ndarray) -> StudiesModel:
        data = self.data
        number = _N_REFERENCE if self.learner.n_reference is None else self.learner.n_reference
        reference = self._steady_genes[~np.isin(self._steady_genes, genes)][:number]
        measured = data.source.raw.columns(np.concatenate([genes, reference]))[data.rows].astype(float)
        values = np.empty((data.n_samples, len(genes)))
        places = [np.flatnonzero(data.studies == name) for name in data.study_values]
        scales = []
        for rows, study in zip(places, data.study_values.values(), strict=True):
            own, own_reference = np.split(measured[rows], [len(genes)], axis=1)
            scales.append(own_scale(study.kind, own, own_reference, shift_logs=study.is_levelled))
            scale, used = scales[-1]
            values[rows] = filled_with_means(scale.apply(own, own_reference[:, used]) / study.unit)
        baselines = _baselines(data, values, places)
        for rows, baseline in zip(places, baselines, strict=True):
            values[rows] -= baseline
        studies = [
            StudyScale(name, scale, used, baseline, study.unit)
            for (name, study), (scale, used), baseline in zip(data.study_values.items(), scales, baselines, strict=True)
        ]
        linear = fitted_linear(data, self.learner.chosen(genes), values, extra_variance=1.0)
        return StudiesModel(genes, reference, StudiesScale(studies), linear, data.source.normalize)


def _baselines(data: PooledData, values: np.ndarray, places: list[np.ndarray]) -> np.ndarray:
    terms = data.outcome.terms
    return pool([StudySums.of(values[rows], terms[rows]) for rows in places], 0).baselines


def _fit_on_ranks(data: PooledData, learner: LinearLearner, genes: np.ndarray) -> LinearModel:
    background: Any = data.background
    is_ct = all(study.kind == "ct" for study in data.study_values.values())
    values = data.expression.normalized.matrix.columns(genes).astype(float)
    moments = data.expression.normalized.moments
    # Another platform moves each gene's rank by about as much as the typical gene varies, however steady it is here.
    typical = np.median(moments.within[data.eligible]) / data.n_samples
    extra_variance = typical + np.broadcast_to(data.level_variance, data.n_genes)[genes]
    return LinearModel(
        genes,
        background.genes,
        RankScale(background.levels, is_ct),
        fitted_linear(data, learner.chosen(genes), values, extra_variance),
    )


@prepare_linear.register
def _prepare(data: PooledData, learner: LinearLearner, allowed: np.ndarray) -> Callable[[np.ndarray], Any]:
    if data.background is not None:
        return partial(_fit_on_ranks, data, learner)
    if len(set(data.source.studies)) == 1:  # a fold that is left with one of several still meets a new study
        return prepare_linear(data.of_study(), learner, allowed)
    return _StudiesFitter(data, allowed, learner)
