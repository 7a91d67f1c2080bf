"""Tables of the rough-set view."""

import pandas as pd
from anndata import AnnData

from .._anndata.records import ROUGH_VIEW, gene_columns, stored
from ._symbols import add_symbols


def rough_view(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """By ``radius``: the first reduct's ``dependency``, ``dependency_shuffled`` and ``reduct_size``; ``n_reducts``."""
    return stored(adata, ROUGH_VIEW, key)["radii"].reset_index(drop=True)


def reducts(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """The disjoint reducts: a row for each ``radius``, ``reduct`` (1, 2, ...) and ``gene``, in the order of choice."""
    listed = stored(adata, ROUGH_VIEW, key)["reducts"]
    table = listed[["radius", "reduct", "gene"]].astype({"gene": str}).reset_index(drop=True)
    add_symbols(table, adata, gene_columns(adata, listed["gene"], listed["column"]), 3)
    return table


def boundary(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """The samples that may be mislabelled, worst first: their ``label``, and the class of their ``neighbours``."""
    table = stored(adata, ROUGH_VIEW, key)["suspects"].astype({"label": str, "neighbours": str})
    return table.sort_values("other_class_share", ascending=False, kind="stable").rename_axis("sample")
