"""New samples on the genes that a panel knows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.columns import values_of
from .._anndata.matching import ABSENT, AMBIGUOUS
from .._anndata.values import VALUES
from .._core.checks import listing
from .._core.containers import as_matrix
from .._core.options import option
from .._data.kind import Kind
from .._data.view import check_finite
from .._models.cohort import kind_of_few
from .._models.scale import ReferenceScale
from ._file import Contents
from ._genes import locate

BLANK_FROM = 10  # samples; in fewer, a gene can be missing in all by chance
_CLEAR_OF_ZERO = 2  # standard deviations; at most one such value in five is zero


def _are_ct(contents: Contents, data: AnnData | pd.DataFrame, layer: str | None) -> bool:
    """By what the object says, or else as the training values were."""
    if isinstance(data, AnnData) and layer is None and isinstance(known := data.uns.get(VALUES), str):
        return known == "ct"
    return contents.scale.kind == "ct" or getattr(contents.scale, "is_ct", False)


def _zero_filled(contents: Contents, values: np.ndarray) -> np.ndarray:
    """The panel genes that are zero throughout, as in no training class. An outer join fills absent genes so."""
    if len(values) < BLANK_FROM or not isinstance(contents.scale, ReferenceScale) or contents.scale.kind == "ct":
        return np.zeros(0, int)
    model = contents.model
    is_expressed = np.abs(model.means).min(0) > _CLEAR_OF_ZERO * model.spread
    return np.flatnonzero(is_expressed & ~values[:, : len(is_expressed)].any(0))


@dataclass(frozen=True)
class NewSamples:
    obs: pd.DataFrame
    values: np.ndarray  # the panel genes, the reference genes and the profiles' genes; NaN where not found
    columns: np.ndarray  # of those genes in the new data, or ABSENT or AMBIGUOUS
    ids: np.ndarray
    n_genes: int
    n_reference: int
    are_ct: bool  # a gap is then a gene that was not detected

    @classmethod
    def read(
        cls,
        contents: Contents,
        data: AnnData | pd.DataFrame,
        layer: str | None,
        symbols: str | None,
        gene_map: Any,
    ) -> "NewSamples":
        if isinstance(data, pd.DataFrame):
            obs = data[[name for name in (contents.clinical.levels if contents.clinical else []) if name in data]]
            given = data.drop(columns=obs.columns) if len(obs.columns) else data
            var = pd.DataFrame(index=given.columns.astype(str))
        else:
            given = values_of(data, layer)
            obs, var = data.obs, data.var
        if not len(obs):
            raise ValueError("The new data has no samples.")
        genes = contents.panel + contents.reference + contents.profiled
        mapping: Mapping[str, str] | None = None if gene_map is None else dict(gene_map)
        columns = locate(genes, contents.provenance, var, symbols, mapping)
        found = columns >= 0
        if not found.any() and obs.index.isin([gene.id for gene in contents.panel]).any():
            raise ValueError("The new data has the panel's genes where its samples belong. Transpose it.")
        values = as_matrix(given).columns(columns[found]) if found.any() else np.zeros((len(obs), 0), np.float32)
        if found.any():
            check_finite(as_matrix(values), var.index[columns[found]])
        if not found.all():
            measured = values
            values = np.full((len(obs), len(genes)), np.nan, measured.dtype)
            values[:, found] = measured
        if len(unmeasured := _zero_filled(contents, values)) and values.any():  # if all is zero, the samples failed
            values = values.copy()
            values[:, unmeasured] = np.nan
        ids = np.array([gene.id for gene in genes], object)
        return cls(
            obs, values, columns, ids, len(contents.panel), len(contents.reference), _are_ct(contents, data, layer)
        )

    @property
    def needed(self) -> np.ndarray:
        """The values of the panel genes and the reference genes."""
        return self.values[:, : self.n_genes + self.n_reference]

    @property
    def reference(self) -> np.ndarray:
        return self.needed[:, self.n_genes :]

    @property
    def is_blank(self) -> np.ndarray:
        """By needed gene: it is there, but without a value in any sample."""
        listed = self.columns[: self.needed.shape[1]] >= 0
        return listed & np.isnan(self.needed).all(0) & (len(self.values) >= BLANK_FROM and not self.are_ct)

    def kind(self, normalize: str | None, rows: Any = slice(None)) -> Kind:
        """Of the values of these samples, for a scale of their own."""
        return kind_of_few(self.needed[rows], self.n_genes, normalize, "ct" if self.are_ct else "other")

    def refuse_unmatched(self, required: np.ndarray, way_out: str) -> None:
        """`required` is a mask of the needed genes."""
        columns = self.columns[: len(required)]
        ids = self.ids[: len(required)]
        if len(doubled := ids[required & (columns == AMBIGUOUS)]):
            raise ValueError(
                f"The new data has several genes with the id {listing(doubled)} or its symbol, or the panel has. "
                f"Collapse them to one each, or say which is meant with {option('gene_map')}."
            )
        if len(absent := ids[required & (columns == ABSENT)]):
            raise ValueError(
                f"The new data lacks {len(absent)} of the {len(ids)} panel and reference genes: {listing(absent)}. "
                f"If they have other names there, pass {option('symbols')} or {option('gene_map')}; "
                f"to do without them, {way_out}."
            )
        if len(blank := ids[required & self.is_blank]):
            raise ValueError(
                f"The panel needs genes that are zero or missing in every sample: {listing(blank)}. "
                f"To do without them, {way_out}."
            )
