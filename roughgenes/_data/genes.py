"""Genes as users name them."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import listing


def gene_positions(genes: Any, names: pd.Index | None, n_genes: int, argument: str) -> np.ndarray:
    """Column numbers, in the order given, from ids, column numbers or a boolean mask."""
    if genes is None:
        return np.zeros(0, int)
    if isinstance(genes, set | frozenset):
        genes = sorted(genes)
    wanted = np.asarray([genes] if np.isscalar(genes) else list(genes))
    if wanted.dtype.kind == "b":
        if wanted.shape != (n_genes,):
            raise ValueError(f"{argument} is a mask of {len(wanted)} genes, but there are {n_genes}.")
        return np.flatnonzero(wanted)
    if wanted.dtype.kind in "iu" or not len(wanted):
        if len(outside := wanted[(wanted < 0) | (wanted >= n_genes)]):
            raise ValueError(f"{argument} has column number {outside[0]}, but there are {n_genes} genes.")
        return pd.unique(wanted.astype(int))
    if names is None:
        raise ValueError(f"{argument} names {listing(wanted)}, but the matrix has no gene names: give column numbers.")
    if len(unknown := wanted[~pd.Index(wanted).isin(names)]):
        raise ValueError(f"{argument} names genes that are not in the data: {listing(unknown)}. Use the gene ids.")
    return pd.unique(names.get_indexer_for(wanted))
