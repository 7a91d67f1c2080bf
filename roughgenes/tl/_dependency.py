"""The dependency of a gene set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import rough
from .._adata.inputs import Subject, gene_mask, read_data, subject_column
from .._adata.records import DEPENDENCY, by_sample, check_key, column_name, storable, store, target
from .._core.checks import check_number
from .._core.threads import threads
from .._gate import gene_positions
from ._describe import shuffled_dependency


def dependency(
    adata: AnnData,
    groupby: str,
    genes: Any,
    *,
    radius: float | None = None,
    classes: Sequence[Any] | None = None,
    subject: Subject = None,
    normalize: str | None = "auto",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> Any:
    """The dependency (gamma) of a gene set: the share of samples with no neighbour of another class.

    At a small radius, or with many genes, any labels give 1. Read it beside the value for shuffled labels.

    Parameters
    ----------
    genes
        Ids, column numbers, a mask, or the name of a boolean column of ``var`` such as ``"reduct"``.
    radius
        On min-max scaled values. None takes the distance within which the median sample has five others.
        See `select` for the other parameters.

    Returns
    -------
    The dependency, or the copy. ``obs["region"]`` says ``"positive"`` or ``"boundary"``, and
    ``uns["roughgenes_dependency"]`` holds ``dependency``, ``dependency_shuffled`` and ``radius``.
    """
    check_key(key_added)
    if radius is not None:
        check_number("radius", radius)
    if isinstance(genes, str) and genes in adata.var.columns:
        genes = gene_mask(adata, genes)
    if not len(columns := gene_positions(genes, adata.var_names, adata.n_vars, "genes")):
        raise ValueError("genes is empty; name at least one.")
    with threads(n_jobs):
        subject = subject_column(adata, groupby, subject)
        data, rows = read_data(adata, groupby, classes=classes, normalize=normalize, layer=layer, subject=subject)
        space, places = rough.Space.min_max(data.given.matrix.columns(columns, 4), data.y, 0), np.arange(len(columns))
        space = rough.with_neighbour_radius(space) if radius is None else space.with_radius(radius)
        in_boundary, shuffled = rough.boundary(space, places), shuffled_dependency(space, data, random_state)
    gamma, adata = float(np.mean(~in_boundary)), target(adata, copy)
    codes = by_sample(in_boundary.astype(int), rows, -1)
    adata.obs[column_name("region", key_added)] = pd.Categorical.from_codes(codes, ["positive", "boundary"])
    settings = storable({"groupby": groupby, "genes": adata.var_names[columns], "classes": data.classes})
    record = {"params": settings, "dependency": gamma, "dependency_shuffled": shuffled, "radius": float(space.radius)}
    store(adata, DEPENDENCY, key_added, record)
    return adata if copy else gamma
