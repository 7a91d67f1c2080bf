"""Parameters of a panel's design that speak of the object, turned into plain values that a selector can keep."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.checks import listing
from .._data.families import in_families
from .._data.levels import factorize, level_name
from .columns import names_list, obs_column
from .options import Groupby
from .symbols import gene_symbols

_NESTED = 0.9  # the share of a class that must lie in one broader class


def _coarse_pairs(adata: AnnData, groupby: str, column: str) -> list[list[str]]:
    """Each class with the broader class that most of its samples have."""
    fine, fine_names = factorize(obs_column(adata, groupby, "groupby"))
    broad, broad_names = factorize(obs_column(adata, column, "coarse"))
    has_both = (fine >= 0) & (broad >= 0)
    counts = pd.crosstab(np.array(fine_names)[fine[has_both]], np.array(broad_names)[broad[has_both]])
    if len(split := counts.index[counts.max(axis=1) < _NESTED * counts.sum(axis=1)]):
        message = f"Class {listing(split)} lies in several classes of {column!r}, and is put with the most frequent."
        warnings.warn(message, stacklevel=4)
    return [[str(name), str(broader)] for name, broader in counts.idxmax(axis=1).items()]


def plain_design(adata: AnnData, groupby: Groupby, params: Mapping[str, Any]) -> dict[str, Any]:
    """`coarse` as pairs, also from a column of `obs`; and families with their ids, where `var` holds the symbols."""
    plain = dict(params)
    coarse = params.get("coarse")
    if isinstance(coarse, str) and isinstance(groupby, str):
        plain["coarse"] = _coarse_pairs(adata, groupby, coarse)
    elif isinstance(coarse, Mapping | pd.Series):  # h5ad cannot store a key with "/"
        plain["coarse"] = [[level_name(fine), level_name(broad)] for fine, broad in coarse.items()]
    families = names_list(params.get("exclude_families"))
    if families and np.ndim(families) == 1 and (symbols := gene_symbols(adata.var)) is not None:
        members = {name: in_families(symbols, name) | in_families(adata.var_names, name) for name in families}
        pairs = [[name, gene] for name in families for gene in adata.var_names[members[name]]]
        plain["exclude_families"] = pairs or families
    return plain
