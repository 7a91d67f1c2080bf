"""Bioconductor's containers to AnnData and back."""

import os
import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._core.checks import check_choice
from .from_values import python_value, samples_by_genes, strings, table
from .session import call_r, rinterface
from .to_values import genes_by_samples, r_columns, r_value

R_CLASSES = ("SummarizedExperiment", "SingleCellExperiment", "ExpressionSet", "EList", "DGEList")


def anndata_view(parts: Any) -> AnnData:
    """From `object_parts` of containers.R. The matrices stay in R's memory, so `parts` must outlive the result."""
    part = dict(zip(strings(parts.names), parts, strict=True))
    obs = table(part["samples"], pd.Index(strings(part["sample_ids"])))
    var = table(part["genes"], pd.Index(strings(part["gene_ids"])))
    names = strings(part["assays"].names)
    assays = {
        name: samples_by_genes(assay, (len(obs), len(var))) for name, assay in zip(names, part["assays"], strict=True)
    }
    layers = {name: assays[name] for name in strings(part["layers"])}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        return AnnData(assays[names[0]], obs, var, python_value(part["metadata"]) or {}, layers=layers)


def _owned(values: Any) -> Any:
    values = values.copy()
    numbers = values.data if sparse.issparse(values) else values
    if numbers.dtype.kind == "f":
        numbers[numbers != numbers] = np.nan  # R's NA is a NaN that makes NumPy warn
    return values


def from_r(x: Any, *, assay: str | None = None) -> AnnData:
    """Copy an R object with genes in rows to an AnnData with samples in rows.

    Parameters
    ----------
    x
        An rpy2 SummarizedExperiment, SingleCellExperiment, ExpressionSet, EList, DGEList, matrix or sparse matrix.
    assay
        The assay that becomes ``X``; by default ``logcounts``, or else the first. The others become layers.

    Returns
    -------
    AnnData with the annotation in ``obs`` and ``var``, size factors in ``obs["size_factor"]``, and plain metadata,
    which includes the results of the R package, in ``uns``.
    """
    if not isinstance(x, rinterface().Sexp):
        raise TypeError(f"Expected an R object from rpy2; got a {type(x).__name__}. For a file, use rg.read.")
    parts = call_r("all_parts", x, r_value(assay))
    adata = anndata_view(parts)
    layers = {name: _owned(values) for name, values in adata.layers.items() if name is not None}
    with warnings.catch_warnings(action="ignore"):
        return AnnData(_owned(adata.X), adata.obs, adata.var, adata.uns, layers=layers)


def r_object(adata: AnnData, r_class: str = R_CLASSES[0]) -> Any:
    check_choice("r_class", r_class, R_CLASSES)
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData; got a {type(adata).__name__}.")
    adata = adata.to_memory() if adata.isbacked else adata
    assays = {name or "X": values for name, values in {None: adata.X, **adata.layers}.items() if values is not None}
    if not assays:
        raise ValueError("adata has neither X nor a layer, so there are no values to convert.")
    parts = {
        "assays": {name: genes_by_samples(values) for name, values in assays.items()},
        "gene_ids": adata.var_names,
        "sample_ids": adata.obs_names,
        "genes": r_columns(adata.var),
        "samples": r_columns(adata.obs),
        "metadata": adata.uns,
    }
    return call_r("new_object", r_value(r_class), r_value(parts))


def to_r(adata: AnnData, r_class: str = "SummarizedExperiment") -> Any:
    """Copy an AnnData to an R object with genes in rows, for use with ``rpy2.robjects``.

    ``r_class`` is also ``"SingleCellExperiment"``, ``"ExpressionSet"``, ``"EList"`` or ``"DGEList"``. In the first
    two, ``X`` becomes the assay ``X`` and each layer an assay; the others hold ``X`` alone. ``obs``, ``var`` and
    ``uns`` come along, so the R package can go on from results made in Python.
    """
    converted = r_object(adata, r_class)
    from rpy2.robjects import default_converter

    return default_converter.rpy2py(converted)


def read_r(path: str | os.PathLike[str]) -> AnnData:
    """Read an .rds file, or an .RData file with one object, of a class that `from_r` takes.

    R may run code while it loads a file, so read only files that you trust.
    """
    return from_r(call_r("read_object", r_value(os.fspath(path))))
