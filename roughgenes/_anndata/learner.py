"""The learner of saved panels, for the genes of an object."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import listing
from .._core.options import option
from .._models.linear import LinearLearner
from .columns import names_list
from .matching import ABSENT, AMBIGUOUS, match_genes
from .symbols import findable, gene_symbols


def _reference_columns(var: pd.DataFrame, reference_genes: Any) -> tuple[int, ...]:
    names = sorted({str(name) for name in names_list(reference_genes)})
    if not names:
        raise ValueError(f"reference_genes is empty. For no reference genes, pass {option('n_reference', 0)}.")
    columns = match_genes(names, [None] * len(names), var.index, lambda: gene_symbols(var))
    if len(absent := np.array(names)[columns == ABSENT]):
        raise ValueError(f"reference_genes names genes that are not in the data: {listing(absent)}.")
    if len(doubled := np.array(names)[columns == AMBIGUOUS]):
        raise ValueError(f"reference_genes names {listing(doubled)}, which fits several genes. Name each once, by id.")
    return tuple(columns.tolist())


def saved_learner(
    var: pd.DataFrame, *, n_reference: int | None = None, reference_genes: Any = None, with_profiles: bool = False
) -> LinearLearner:
    """`reference_genes` are ids or symbols."""
    if reference_genes is not None and n_reference is not None:
        raise ValueError("Pass reference_genes or n_reference, not both.")
    reference = () if reference_genes is None else _reference_columns(var, reference_genes)
    return LinearLearner(findable(var), n_reference, with_profiles, reference=reference)
