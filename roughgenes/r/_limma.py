"""limma on labelled samples: for its table, and for the candidates of a selection."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adata.inputs import Subject, read_data, reference_class, subject_column
from .._adata.provenance import SOURCES, note_scores
from .._adata.records import check_key, column_name, target
from .._gate import Data
from ._contrasts import Contrast, class_weights
from ._from_values import python_value
from ._session import call_r
from ._to_values import genes_by_samples, r_value

# The sign under which more is better; 0 for a column that owes nothing to the labels.
_COLUMN_SIGNS = {"logFC": 1, "AveExpr": 0, "t": 1, "F": 1, "P.Value": -1, "adj.P.Val": -1, "B": 1}
_SIGNIFICANT = 0.05
log = logging.getLogger("roughgenes")


def _values(data: Data) -> np.ndarray:
    everything = np.arange(data.raw.n_genes)
    if data.kind == "intensities":
        return data.normalized.matrix.columns(everything).astype(float) / np.log(2)
    return (data.filled.matrix if data.kind == "counts" else data.raw).columns(everything)  # only voom refuses gaps


def _table(
    data: Data,
    genes: np.ndarray,
    reference: int = 0,
    weights: np.ndarray | None = None,
    trend: bool = False,
    robust: bool = False,
) -> pd.DataFrame:
    """A row for every gene, with NaN outside the mask `genes`."""
    _ = data.logged  # working it out refuses infinite values, negative counts and confounding
    order = np.argsort(np.arange(len(data.classes)) != reference, kind="stable")
    arguments = [
        genes_by_samples(_values(data)),
        np.argsort(order)[data.y] + 1,
        None if data.design is None else data.design.values,
        data.subjects,
        data.kind == "counts",
        data.size_factors,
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
    return _table(data, data.eligible)["adj.P.Val"].to_numpy() < _SIGNIFICANT


def limma(
    adata: AnnData,
    groupby: str,
    *,
    contrast: Contrast | None = None,
    classes: Sequence[Any] | None = None,
    reference: Any = None,
    subject: Subject = None,
    covariates: str | Sequence[str] | None = None,
    trend: bool = False,
    robust: bool = False,
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test each gene with limma, under the design ``~ class + covariates``.

    Log values are used as given. Counts go through voom, with ``obs["size_factor"]`` or else TMM factors; leave out
    genes with few counts by ``mask_var``. Unlogged intensities are put on a log2-like scale (arcsinh).

    Parameters
    ----------
    contrast
        A formula such as ``"(B + C) / 2 - A"``, a pair ``("B", "A")`` for B - A, or weights by class. None compares
        two classes by the moderated t, and more by the moderated F.
    reference
        The class that ``logFC`` is measured from; by default the first category.
    subject
        Samples of one subject are a block, with limma's ``duplicateCorrelation``. For a paired design, name the
        column in ``covariates``.
    trend, robust
        As in limma's ``eBayes``. See `roughgenes.tl.select` for the other parameters.

    Returns
    -------
    None, or the copy. ``var`` gains ``logFC``, ``AveExpr``, ``t``, ``P.Value``, ``adj.P.Val`` and ``B``;
    for the F-test, ``AveExpr``, ``F``, ``P.Value`` and ``adj.P.Val``.
    """
    check_key(key_added)
    inputs: dict[str, Any] = {"classes": classes, "covariates": covariates, "normalize": normalize, "layer": layer}
    data, _ = read_data(adata, groupby, subject=subject_column(adata, groupby, subject), mask_var=mask_var, **inputs)
    baseline = data.classes.index(reference_class(adata.obs[groupby], data, reference))
    weights = None if contrast is None else class_weights(contrast, data.classes)
    if data.kind == "intensities":
        log.info("limma sees the arcsinh values, in units of log2. normalize=None passes them as given.")
    genes = np.ones(adata.n_vars, bool) if data.mask is None else data.mask
    table = _table(data, genes, baseline, weights, trend, robust)

    adata = target(adata, copy)
    for name, sign in _COLUMN_SIGNS.items():
        column = column_name(name, key_added)
        if name in table:
            adata.var[column] = table[name].to_numpy()
            if sign:
                note_scores(adata, column, groupby, sign=sign)
        elif column in adata.var and column in adata.uns.get(SOURCES, {}):  # left by an earlier test of the other kind
            del adata.var[column]
    return adata if copy else None
