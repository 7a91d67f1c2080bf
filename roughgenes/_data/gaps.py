"""What is said of missing values: how many were imputed, and in which genes they follow the outcome."""

import logging

import numpy as np
from scipy.special import chdtrc

from .._core.checks import listing
from .._core.matrix import Chunk, Matrix, as_dense, take_genes
from .._core.notes import Note
from .._stats.order import best_first
from .expression import Expression

_SIGNIFICANT = 0.05  # over all genes with gaps together
_FAR_APART = 0.5  # the shares that are missing in two strata


def _count_gaps(matrix: Matrix, genes: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Strata x genes."""

    def count(chunk: Chunk, rows: slice) -> np.ndarray:
        is_missing = np.isnan(as_dense(take_genes(chunk, genes)))
        return np.array([is_missing[strata[rows] == code].sum(0) for code in range(strata.max() + 1)])

    return np.sum(list(matrix.in_small_chunks().map(count)), axis=0)


def _missing_by_stratum(n_missing: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Places of the genes, the clearest first. All against none is named even in a design too small for a test."""
    shares = n_missing / sizes[:, None]
    overall = n_missing.sum(0) / sizes.sum()
    chi_square = sizes @ (shares - overall) ** 2 / (overall * (1 - overall))
    is_significant = chdtrc(len(sizes) - 1, chi_square) < _SIGNIFICANT / len(overall)
    apart = np.ptp(shares, axis=0)
    places = np.flatnonzero((is_significant & (apart >= _FAR_APART)) | (apart == 1))
    return places[best_first(chi_square[places])]


def gap_notes(expression: Expression, strata: np.ndarray) -> list[Note]:
    genes = expression.filled.gappy
    if not len(genes):
        return []
    strata = np.unique(strata, return_inverse=True)[1]
    n_missing = _count_gaps(expression.raw, genes, strata)
    is_blank = n_missing.sum(0) == len(strata)
    notes = []
    if is_blank.any():
        notes.append(Note(f"Genes that are missing in every sample, and cannot be chosen: {is_blank.sum():,}."))
    if is_blank.all():
        return notes
    genes, n_missing = genes[~is_blank], n_missing[:, ~is_blank]
    share = n_missing.sum() / (len(strata) * expression.raw.n_genes)
    notes.append(
        Note(
            f"Missing values are imputed with their gene's training mean: {n_missing.sum():,} ({share:.2%}), "
            f"in {len(genes):,} of the genes."
        )
    )
    if len(by_class := genes[_missing_by_stratum(n_missing, np.bincount(strata))]):
        named = f"column {listing(by_class)}" if expression.genes is None else listing(expression.genes[by_class])
        text = (
            f"Missing by class: {named}. The mean hides that difference. If a gap means too low to detect, "
            "first impute the gaps by the method 'lowest', and such genes can be found."
        )
        notes.append(Note(text, logging.WARNING))
    return notes
