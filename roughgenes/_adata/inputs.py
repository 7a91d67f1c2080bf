"""Read the matrix, labels and sample annotation of an AnnData into the gate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.checks import check_choice, listing
from .._gate import Data, encode_labels, gene_positions
from .._gate.labels import level_name
from .._gate.subjects import find_subject_column

Subject = str | Literal[False] | None
SIZE_FACTOR = "size_factor"


def obs_column(adata: AnnData, name: str, argument: str) -> pd.Series:
    if not isinstance(name, str):
        raise ValueError(f"{argument} must be the name of a column of obs; got a {type(name).__name__}.")
    if name in adata.obs.columns:
        return adata.obs[name]
    if name in adata.var.columns:
        raise ValueError(
            f"{argument}={name!r} is a column of var, not of obs. Samples belong in rows: transpose with adata.T."
        )
    usable = [column for column in adata.obs if argument != "groupby" or 1 < adata.obs[column].nunique() < adata.n_obs]
    found = f"Columns that could serve: {listing(usable, 30)}." if usable else "There is none that could serve."
    raise ValueError(f"{argument}={name!r} is not a column of the sample annotation (obs). {found}")


def values_of(adata: AnnData, layer: str | None) -> Any:
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData; got a {type(adata).__name__}. For arrays, use rg.selectors.")
    if layer is not None:
        check_choice("layer", layer, list(adata.layers))
        return adata.layers[layer]
    if (values := adata.X) is None:
        raise ValueError(f"adata.X is empty. Name a layer with layer=; there are {listing(adata.layers) or 'none'}.")
    return values


def gene_mask(adata: AnnData, mask_var: Any) -> np.ndarray | None:
    if mask_var is None:
        return None
    if isinstance(mask_var, str):
        flags = [name for name in adata.var if pd.api.types.is_bool_dtype(adata.var[name])]
        if mask_var not in flags:
            raise ValueError(f"mask_var={mask_var!r} is not a boolean column of var; these are: {listing(flags)}.")
        mask_var = adata.var[mask_var].to_numpy(bool, na_value=False)
    mask = np.zeros(adata.n_vars, bool)
    mask[gene_positions(mask_var, adata.var_names, adata.n_vars, "mask_var")] = True
    if not mask.any():
        raise ValueError("mask_var keeps no gene.")
    return mask


def subject_column(adata: AnnData, groupby: str, subject: Subject) -> str | None:
    return find_subject_column(adata.obs, groupby) if subject is None else subject or None


def ordered_classes(labels: pd.Series, data: Data) -> list[str]:
    """The classes in the order of the column's categories, or else by name."""
    levels = map(level_name, labels.cat.categories) if hasattr(labels, "cat") else data.classes
    return [name for name in dict.fromkeys(levels) if name in data.classes]


def reference_class(labels: pd.Series, data: Data, reference: Any) -> str:
    if reference is not None:
        check_choice("reference", level_name(reference), data.classes)
        return level_name(reference)
    return ordered_classes(labels, data)[0]


def names_list(names: Any) -> list[Any]:
    return [] if names is None else [names] if np.isscalar(names) else list(names)


def read_data(
    adata: AnnData,
    groupby: str,
    *,
    classes: Sequence[Any] | None = None,
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    subject: str | None = None,
    covariates: Any = None,
    candidates: str | None = None,
) -> tuple[Data, np.ndarray]:
    """The labelled samples, and which rows of the object they are."""
    check_choice("candidates", candidates, [None, "limma"])
    values = values_of(adata, layer)
    labels = encode_labels(obs_column(adata, groupby, "groupby"), repr(groupby), classes)
    columns = {name: obs_column(adata, name, "covariates") for name in names_list(covariates)}
    data = Data.check(
        values,
        labels,
        normalize=normalize,
        names=adata.var_names,
        mask=gene_mask(adata, mask_var),
        size_factors=adata.obs[SIZE_FACTOR] if SIZE_FACTOR in adata.obs.columns else None,
        subject=None if subject is None else obs_column(adata, subject, "subject"),
        covariates=pd.DataFrame({name: column.array for name, column in columns.items()}) if columns else None,
    )
    if candidates is not None:
        from ..r import limma_candidates

        data = replace(data, screen=limma_candidates)
    data.log_kind()
    return data, labels.kept
