"""Data that is to carry over to another study: each study is put on its own scale, or each sample is ranked."""

import logging
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from .._core.checks import check_length, check_size, listing
from .._core.containers import as_matrix
from .._core.threads import serial_blas
from .._stats.pooling import Pooled, StudySums, pool
from .._stats.separation import Caution
from .covariates import ConfoundedError
from .data import Data
from .design import Design
from .expression import Expression
from .levels import factorize
from .outcome import Outcome
from .ranks import RANKS, Background, fit_background
from .view import View

FEWEST_IN_STUDY = 3  # samples; fewer show no spread
_DISAGREEMENT = 2  # times that the disagreement between the studies is added to a gene's variance
log = logging.getLogger("roughgenes")


@dataclass(frozen=True)
class Measured(Expression):
    """Samples as they were measured, each with the name of its study."""

    studies: np.ndarray = field(default_factory=lambda: np.zeros(0, object))

    def take(self, rows: np.ndarray) -> Self:
        return replace(super().take(rows), studies=self.studies[rows])

    def of_study(self, rows: np.ndarray) -> Expression:
        """With a kind of its own."""
        return self.take(rows)


class StudyValues(NamedTuple):
    """What is known of one study's values."""

    kind: str
    measurable: np.ndarray  # by gene
    levels: np.ndarray  # by gene: the mean on the log-like scale
    unit: float = 1.0  # the median gene's standard deviation on that scale


@dataclass(frozen=True)
class PooledData(Data):
    """`expression` holds the values on a scale that the studies share. Those as measured are `rows` of `source`."""

    source: Any = None  # Measured
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    study_values: dict[str, StudyValues] = field(default_factory=dict)
    pooled: Any = None  # Pooled
    background: Background | None = None  # of ranks
    level_variance: Any = 0.0  # by gene: of its rank between the studies, which no single sample can remove

    # Across studies, large effects and some redundancy hold up better than the conditional gains that win within one.
    caution: ClassVar[Caution] = Caution(offset=1.0, most_trust=0.2, near_copies=0.0)

    @property
    def studies(self) -> np.ndarray:
        """By sample: its study's name."""
        return self.source.studies[self.rows]

    @property
    def _values(self) -> np.ndarray:
        return self.expression.raw.parts[0]

    @property
    def kind(self) -> str:
        kinds = {study.kind for study in self.study_values.values()}
        return kinds.pop() if len(kinds) == 1 else "mixed"

    @cached_property
    def subjects(self) -> np.ndarray | None:
        """A sample that two studies have published is a copy only as it was measured."""
        if self.copies_linked:
            return self.design.subjects
        is_whole = len(self.rows) == self.source.raw.n_samples
        return Data(self.source if is_whole else self.source.take(self.rows), self.outcome, self.design).subjects

    def of_one_study(self) -> Data:
        """The samples as they were measured, for a model that stays within their study."""
        return Data(self.source.of_study(self.rows), self.outcome, replace(self.design, studies=None), self.mask)

    def take(self, rows: np.ndarray) -> "PooledData":
        names, codes = np.unique(self.studies[rows], return_inverse=True)
        are_whole = len(np.unique(rows)) == len(rows) == np.isin(self.studies, names).sum()
        design = self._design_of(rows)
        design = replace(design, studies=None if design.studies is None else codes)
        bare = replace(self, outcome=self.outcome.take(rows), design=design, rows=self.rows[rows], copies_linked=True)
        if not are_whole or self.background is not None:
            return bare._from_source()
        # A study's own scale owes nothing to the others, and shifting it again forgets what does.
        return bare._pooled(self._values[rows], {name: self.study_values[name] for name in names})

    def _design_of(self, rows: np.ndarray) -> Design:
        design = replace(self.design, subjects=self.subjects).take(rows)
        if design.subjects is None and len(np.unique(rows)) < len(rows):
            design = replace(design, subjects=rows)
        return design

    def with_outcome(self, outcome: Outcome) -> "PooledData":
        bare = replace(self, outcome=outcome, design=replace(self.design, subjects=self.subjects), copies_linked=True)
        if outcome is self.outcome:
            return bare
        return bare._pooled(self._values.copy(), self.study_values)

    def _from_source(self) -> "PooledData":
        source: Measured = self.source
        n_genes = source.raw.n_genes
        check_size(f"Pooling {len(self.rows):,} samples x {n_genes:,} genes", n_bytes=8 * len(self.rows) * n_genes)
        values = np.empty((len(self.rows), n_genes), np.float32)
        data = self
        if self.background is not None:
            allowed = np.ones(n_genes, bool) if self.mask is None else self.mask
            data = replace(self, background=fit_background(source.take(self.rows).raw, allowed))
        study_values = {}
        for name in np.unique(self.studies):
            places = np.flatnonzero(self.studies == name)
            study = source.of_study(self.rows[places])
            if data.background is not None:
                study = Expression(data.background.ranks(study.raw), None, study.genes)
            values[places] = study.normalized.matrix.columns(np.arange(n_genes))
            kind = study.kind if data.background is None else RANKS
            study_values[name] = StudyValues(kind, study.measurable, study.normalized.moments.mean)
        data = data._pooled(values, study_values)
        return data if data.background is None else replace(data, level_variance=data.pooled.baseline_variance)

    def _pooled(self, values: np.ndarray, study_values: dict[str, StudyValues]) -> "PooledData":
        """Shift each study, in place, to where the outcome's effects are 0; and divide it by its typical spread."""
        terms = self.outcome.terms
        if not can_pool(terms, self.studies):
            raise ConfoundedError(
                "The study is wholly confounded with the outcome: some classes never share a study with the others, "
                "so their differences cannot be told from those of the studies. Leave those out with classes=."
            )
        places = {name: np.flatnonzero(self.studies == name) for name in study_values}
        units, sums = {}, []
        with serial_blas():
            for name, study in study_values.items():
                own = StudySums.of(values[places[name]], terms[places[name]])
                spread = own.deviations()[study.measurable]
                is_scaled = self.background is None and (spread > 0).any()
                units[name] = float(np.median(spread[spread > 0])) if is_scaled else 1.0
                sums.append(own.in_units(units[name]))
            pooled = pool(sums, float(terms.var(0).sum()))
        # Ranks keep their common level, which a single new sample is compared with.
        level = 0 if self.background is None else pooled.baselines.mean(0)
        for name, baseline in zip(study_values, pooled.baselines, strict=True):
            values[places[name]] = values[places[name]] / np.float32(units[name]) - (baseline - level).astype("f4")
        study_values = {name: study._replace(unit=study.unit * units[name]) for name, study in study_values.items()}
        expression = Expression(as_matrix(values), None, self.source.genes)
        return replace(self, expression=expression, study_values=study_values, pooled=pooled)

    @cached_property
    def given(self) -> View:
        return self._adjusted(self.expression.normalized)

    @cached_property
    def unshared_variance(self) -> np.ndarray:
        """By gene: how much a new study is expected to differ, in the effect and, for ranks, in the level."""
        pooled: Pooled = self.pooled
        return _DISAGREEMENT * pooled.disagreement + self.level_variance

    @cached_property
    def logged(self) -> View:
        """Its moments have the pooled effects, and count what the studies do not share as noise."""
        moments = self.given.moments
        groups = self.outcome.groups
        group_terms = pd.DataFrame(self.outcome.terms).groupby(groups).mean().to_numpy()
        reweighting = group_terms @ self.pooled.effects - self.expression.normalized.moments.means
        means = moments.means + reweighting - reweighting.mean(0)
        squares = moments.squares + np.outer(moments.counts - 1, self.unshared_variance)
        return View(self.given.matrix, replace(moments, means=means, squares=squares))

    @cached_property
    def eligible(self) -> np.ndarray:
        """Also: measured in at least half of the studies."""
        share = np.mean([study.measurable for study in self.study_values.values()], axis=0)
        return Data.eligible.func(self) & (share >= 0.5)  # type: ignore[attr-defined]


def can_pool(terms: np.ndarray, studies: np.ndarray) -> bool:
    """Whether the outcome varies inside the studies in every way that it varies at all."""
    if not len(terms):
        return False
    within = terms - pd.DataFrame(terms).groupby(studies).transform("mean").to_numpy()
    overall = terms - terms.mean(0)
    tolerance = 1e-9 * (overall**2).sum() + 1e-12
    n_within, n_overall = (np.linalg.matrix_rank(one.T @ one, tolerance, hermitian=True) for one in (within, overall))
    return bool(0 < n_overall <= n_within)


def pooled_data(data: Data, studies: np.ndarray | None, *, ranks: bool) -> PooledData:
    """`studies` has a name for each sample of `data`, or is None for ranks within one study."""
    names = np.full(data.n_samples, "", object) if studies is None else studies
    found, codes, sizes = np.unique(names, return_inverse=True, return_counts=True)
    if len(small := found[sizes < FEWEST_IN_STUDY]):
        raise ValueError(f"Study {listing(small)} has fewer than {FEWEST_IN_STUDY} samples, too few for a scale.")
    values = {field.name: getattr(data.expression, field.name) for field in fields(Expression)}
    shared = {field.name: getattr(data, field.name) for field in fields(Data)}
    shared["design"] = replace(data.design, studies=codes if len(found) > 1 else None)
    background = Background(np.zeros(0, int), np.zeros(0)) if ranks else None
    source = Measured(**values, studies=names)
    return PooledData(**shared, source=source, rows=np.arange(data.n_samples), background=background)._from_source()


def check_data(
    expression: Expression, outcome: Outcome, kept: np.ndarray, *, study: Any, ranks: bool, **options: Any
) -> Data:
    """`Data.check`, for values that may come from several studies or are to be ranked."""
    if study is None:
        data = Data.check(expression, outcome, kept, **options)
        return pooled_data(data, None, ranks=True) if ranks else data
    check_length("studies", study, expression.raw.n_samples, expression.raw.n_genes)
    codes, names = factorize(study)
    if n_unknown := int((codes[kept] < 0).sum()):
        raise ValueError(f"The study is missing for {n_unknown} samples. Fill it in or drop them.")
    data = Data.check(expression, outcome, kept, **options)
    return pooled_data(data, np.array(names, object)[codes[data.kept]], ranks=ranks)


def as_measured(data: Data, rows: np.ndarray) -> Expression:
    """These samples as a model would meet them."""
    return data.source.take(data.rows[rows]) if isinstance(data, PooledData) else data.expression.take(rows)


def kind_of(data: Data) -> str:
    return data.kind if isinstance(data, PooledData) else data.expression.kind


def with_normalize(data: Data, normalize: str | None) -> Data:
    """The same samples, read as another kind of values."""
    studies = None
    if isinstance(data, PooledData):
        studies = data.studies if data.studies[0] else None
        data = replace(data.of_one_study(), screen=data.screen)
    if normalize != RANKS:
        data = replace(data, expression=replace(data.expression, normalize=normalize))
    return data if studies is None and normalize != RANKS else pooled_data(data, studies, ranks=normalize == RANKS)
