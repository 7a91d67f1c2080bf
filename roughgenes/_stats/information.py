"""Mutual information of discretised genes, in bits."""

import numpy as np
from scipy.special import xlogy

from .._core.compiled import kernel
from .._core.threads import gene_blocks, run


@kernel
def _count_above(codes: np.ndarray, rows: np.ndarray, start: int, above: np.ndarray) -> None:
    """above[level, gene] gains the rows whose code exceeds that level."""
    width = above.shape[1]
    tally = np.zeros(width, np.uint8)  # bytes, so that one instruction counts 64 genes
    for first in range(0, len(rows), 255):
        for level in range(len(above)):
            limit = np.uint8(level)
            for i in rows[first : first + 255]:
                row = codes[i, start : start + width]
                for g in range(width):
                    tally[g] += np.uint8(row[g] > limit)
            for g in range(width):
                above[level, g] += tally[g]
                tally[g] = 0


@kernel
def _add_terms(above: np.ndarray, n_rows: int, n_log_n: np.ndarray, out: np.ndarray) -> None:
    """Add n log n of each bin's count."""
    for g in range(len(out)):
        left = n_rows
        total = 0.0
        for level in range(len(above)):
            total += n_log_n[np.uint64(left - above[level, g])]
            left = above[level, g]
        out[g] += total + n_log_n[np.uint64(left)]


@kernel
def _entropy_sums(
    codes: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    n_levels: int,
    n_log_n: np.ndarray,
    start: int,
    joint: np.ndarray,
    alone: np.ndarray,
) -> None:
    overall = np.zeros((n_levels, len(joint)), np.int32)
    first = 0
    for end in ends:
        above = np.zeros((n_levels, len(joint)), np.int32)
        _count_above(codes, rows[first:end], start, above)
        _add_terms(above, end - first, n_log_n, joint)
        for level in range(n_levels):
            for g in range(len(joint)):
                overall[level, g] += above[level, g]
        first = end
    _add_terms(overall, len(rows), n_log_n, alone)


class Information:
    """Information between each column of `codes` and any labelling of the samples."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes
        self.n_levels = int(codes.max(initial=0))
        counts = np.arange(len(codes) + 1)
        self.n_log_n = xlogy(counts, counts) / np.log(2)

    def _shared_and_total(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (n, n_genes) = self.codes.shape
        sizes = np.bincount(labels)
        joint, alone = np.zeros((2, n_genes))
        grouped = (self.codes, np.argsort(labels, kind="stable"), sizes.cumsum(), self.n_levels, self.n_log_n)
        pieces = gene_blocks(n_genes, n // 4 + 16)
        run(lambda genes: _entropy_sums(*grouped, genes.start, joint[genes], alone[genes]), pieces)
        total = (2 * self.n_log_n[n] - alone - self.n_log_n[sizes].sum()) / n
        shared = total - (self.n_log_n[n] - joint) / n
        return shared * (shared > 1e-12), total

    def mutual(self, labels: np.ndarray) -> np.ndarray:
        return self._shared_and_total(labels)[0]

    def symmetric_uncertainty(self, labels: np.ndarray) -> np.ndarray:
        shared, total = self._shared_and_total(labels)
        return 2 * shared / total
