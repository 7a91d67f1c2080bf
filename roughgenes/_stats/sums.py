"""Sums of genes over many groups of samples."""

import numpy as np
from scipy import sparse

from .._core.matrix import Chunk, Matrix


def group_sums(matrix: Matrix, groups: np.ndarray) -> np.ndarray:
    """Groups x genes. A chunk gives only the groups that it holds, and stays sparse, so that thousands cost little."""

    def of_chunk(chunk: Chunk, rows: slice) -> tuple[np.ndarray, Chunk]:
        present, codes = np.unique(groups[rows], return_inverse=True)
        members = sparse.csr_array(
            (np.ones(len(codes)), (codes.astype(np.int32), np.arange(len(codes), dtype=np.int32)))
        )
        return present, members @ chunk

    total = np.zeros((groups.max() + 1, matrix.n_genes))
    for present, sums in matrix.map(of_chunk):
        if sparse.issparse(sums):
            total[np.repeat(present, np.diff(sums.indptr)), sums.indices] += sums.data
        else:
            total[present] += sums
    return total
