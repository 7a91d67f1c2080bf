"""Expression values, without labels. Each scale is worked out when it is first asked for."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.checks import check_choice, check_length
from .._core.containers import as_matrix
from .._core.matrix import Matrix
from .kind import KIND_NOTES, Kind, recognise
from .normalization import Normalization, fit_normalization
from .view import View, complete

log = logging.getLogger("roughgenes")


@dataclass(frozen=True)
class Expression:
    raw: Matrix
    normalize: str | None = "auto"
    genes: pd.Index | None = None
    size_factors: np.ndarray | None = None
    # The pass that summarises each gene keeps these groups of samples apart, which spares the methods a second one.
    # Nothing here reads more than the totals.
    groups: np.ndarray | None = None

    @classmethod
    def check(
        cls, values: Any, *, normalize: str | None = "auto", genes: pd.Index | None = None, size_factors: Any = None
    ) -> Self:
        check_choice("normalize", normalize, ["auto", *KIND_NOTES, None])
        matrix = as_matrix(values)
        if size_factors is not None:
            check_length("size factors", size_factors, matrix.n_samples, matrix.n_genes)
            size_factors = np.asarray(size_factors, float)
        return cls(matrix, normalize, genes, size_factors)

    def take(self, rows: np.ndarray) -> Self:
        """These samples, with nothing kept that was learned from the others."""
        size_factors = None if self.size_factors is None else self.size_factors[rows]
        return replace(self, raw=self.raw.take_samples(rows), size_factors=size_factors, groups=None)

    def _completed(self, matrix: Matrix) -> View:
        return complete(matrix, np.zeros(matrix.n_samples, int) if self.groups is None else self.groups, self.genes)

    @cached_property
    def filled(self) -> View:
        """The values as given, without gaps."""
        return self._completed(self.raw)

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
        """The log-like scale."""
        if self.kind == "log":
            return self.filled
        return self._completed(self.normalization.apply(self.raw, self.size_factors))

    @cached_property
    def measurable(self) -> np.ndarray:
        """By gene: not constant, and with enough counts."""
        if self.kind == "counts":
            return self.normalization.measurable & (self.normalized.moments.span > 0)
        return self.filled.moments.span > 0

    def normalize_new(self, new: "Expression") -> Matrix:
        """Other samples on the log-like scale of these ones, each by itself. Their gaps stay."""
        return self.normalization.apply(new.raw, new.size_factors)
