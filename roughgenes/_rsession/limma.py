"""limma on labelled samples: its table, and the candidates of a selection."""

import numpy as np
import pandas as pd

from .._data import Data
from .from_values import python_value
from .session import call_r
from .to_values import genes_by_samples, r_value

_SIGNIFICANT = 0.05


def _values(data: Data) -> np.ndarray:
    everything = np.arange(data.n_genes)
    if data.expression.kind == "intensities":
        return data.expression.normalized.matrix.columns(everything).astype(float) / np.log(2)
    return (data.expression.filled.matrix if data.expression.kind == "counts" else data.expression.raw).columns(
        everything
    )  # only voom refuses gaps


def limma_table(
    data: Data,
    genes: np.ndarray,
    reference: int = 0,
    weights: np.ndarray | None = None,
    trend: bool = False,
    robust: bool = False,
) -> pd.DataFrame:
    """A row for every gene, with NaN outside the mask `genes`."""
    _ = data.logged  # working it out refuses infinite values, negative counts and confounding
    order = np.argsort(np.arange(len(data.classes.names)) != reference, kind="stable")
    arguments = [
        genes_by_samples(_values(data)),
        np.argsort(order)[data.y] + 1,
        None if data.design.covariates is None else data.design.covariates.values,
        data.design.subjects,
        data.expression.kind == "counts",
        data.expression.size_factors,
        genes,
        None if weights is None else weights[order],
        trend,
        robust,
    ]
    table = python_value(call_r("limma_table", *map(r_value, arguments)))
    return table.set_axis(np.flatnonzero(genes)).reindex(range(len(genes)))


def limma_candidates(data: Data) -> np.ndarray:
    """By gene: eligible, and different between the classes at a BH-adjusted p below 0.05."""
    if not data.eligible.any():
        return data.eligible
    return limma_table(data, data.eligible)["adj.P.Val"].to_numpy() < _SIGNIFICANT
