"""Labelled samples, ready for the methods. Each scale is worked out when it is first asked for."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import check_choice
from .._core.containers import as_matrix
from .._core.matrix import Matrix
from ..scores.moments import class_moments, snr
from .covariates import Adjustment, Design, without_covariates
from .kind import KIND_NOTES, Kind, recognise
from .labels import Labels
from .normalization import Normalization, fit_normalization
from .subjects import encode_subjects
from .view import View, complete, filled

log = logging.getLogger("roughgenes")


@dataclass(frozen=True)
class Data:
    raw: Matrix
    y: np.ndarray
    classes: list[str]
    normalize: str | None = "auto"
    names: pd.Index | None = None
    mask: np.ndarray | None = None  # by gene: may be scored and chosen
    size_factors: np.ndarray | None = None
    subjects: np.ndarray | None = None
    design: Design | None = None
    screen: Callable[["Data"], np.ndarray] | None = None  # a test by gene that may read the labels, such as limma's

    @classmethod
    def check(
        cls,
        values: Any,
        labels: Labels,
        *,
        normalize: str | None = "auto",
        names: pd.Index | None = None,
        mask: np.ndarray | None = None,
        size_factors: Any = None,
        subject: Any = None,
        covariates: Any = None,
    ) -> "Data":
        """Check and convert what the user gave, leaving out the samples that `labels` does not keep."""
        check_choice("normalize", normalize, ["auto", *KIND_NOTES, None])
        matrix, kept = as_matrix(values), labels.kept
        for name, by_sample in [("labels", kept), ("subjects", subject), ("size factors", size_factors)]:
            if by_sample is not None and len(by_sample) != matrix.n_samples:
                raise ValueError(
                    f"Found {len(by_sample)} {name} for a matrix of {matrix.n_samples} samples x {matrix.n_genes} "
                    "genes. Samples belong in rows."
                )
        return cls(
            matrix.keep_samples(kept),
            labels.y,
            labels.classes,
            normalize,
            names,
            mask,
            None if size_factors is None else np.asarray(size_factors, float)[kept],
            None if subject is None else encode_subjects(pd.Series(subject)[kept]),
            None if covariates is None else Design.of(covariates, kept),
        )

    def take(self, rows: np.ndarray) -> "Data":
        """These samples, with nothing kept that was learned from the others."""
        return replace(
            self,
            raw=self.raw.take_samples(rows),
            y=self.y[rows],
            size_factors=None if self.size_factors is None else self.size_factors[rows],
            subjects=None if self.subjects is None else self.subjects[rows],
            design=None if self.design is None else self.design.take(rows),
        )

    @cached_property
    def filled(self) -> View:
        """The values as given, without gaps."""
        return complete(self.raw, self.y, self.names)

    @cached_property
    def kind(self) -> Kind:
        chosen: Any = self.normalize or "log"
        return recognise(self.filled) if chosen == "auto" else chosen

    def log_kind(self) -> None:
        if self.normalize == "auto":
            log.info("The values look like %s. normalize= overrides this.", KIND_NOTES[self.kind])

    @cached_property
    def normalization(self) -> Normalization:
        return fit_normalization(self.kind, self.raw, self.filled, self.size_factors)

    @cached_property
    def normalized(self) -> View:
        """The log-like scale, before covariates."""
        if self.kind == "log":
            return self.filled
        return complete(self.normalization.apply(self.raw, self.size_factors), self.y)

    def _adjusted(self, view: View) -> View:
        if self.design is None:
            return view
        matrix = Adjustment.fit(view.matrix, self.y, self.design).apply(view.matrix, self.design)
        return View(matrix, class_moments(matrix, self.y))

    @cached_property
    def logged(self) -> View:
        """What `panel` sees."""
        return self._adjusted(self.normalized)

    @cached_property
    def given(self) -> View:
        """What the scores and the published methods see."""
        return self._adjusted(self.filled) if self.kind == "intensities" else self.logged

    @cached_property
    def eligible(self) -> np.ndarray:
        """By gene: inside the mask, not constant, and with enough counts."""
        eligible = self.filled.moments.span > 0
        if self.kind == "counts":
            eligible = self.normalization.measurable & (self.normalized.moments.span > 0)
        if self.design is not None:  # what a covariate explains wholly leaves only rounding
            eligible = eligible & (self.logged.moments.deviation > 1e-5 * self.normalized.moments.deviation)
        return eligible if self.mask is None else eligible & self.mask

    @cached_property
    def screened(self) -> np.ndarray:
        """By gene: eligible, and passed by the screen."""
        return self.eligible if self.screen is None else self.eligible & self.screen(self)

    @cached_property
    def snr(self) -> np.ndarray:
        return snr(self.given.moments) * self.eligible

    def classifier_input(self, genes: np.ndarray, new: "Data") -> tuple[np.ndarray, np.ndarray]:
        """These genes of the training samples and of new ones, whose labels and covariates are not read."""
        known = without_covariates(self.normalized.matrix.columns(genes, copies=6), self.y, self.design)
        values = self.normalization.apply(new.raw, new.size_factors).keep_genes(genes)
        return known, filled(values, self.normalized.moments.mean[genes]).columns(np.arange(len(genes)))
