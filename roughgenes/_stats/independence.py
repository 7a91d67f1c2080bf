"""Independence: exp(-r), r being a gene's largest absolute correlation with a more distinctive gene.

The correlation matrix is made tile by tile over its lower triangle, and each tile is reduced at once.
"""

import numpy as np
from scipy import sparse

from .._core.checks import check_size
from .._core.compiled import kernel
from .._core.matrix import Chunk, Matrix
from .._core.progress import tracked
from .._core.threads import blocks, run, serial_blas
from .moments import Moments
from .order import best_first
from .scaling import scaled

_STRIP_VALUES = 2**23


@kernel
def _reduce(
    bits: np.ndarray, row_rank: np.ndarray, column_rank: np.ndarray, by_row: np.ndarray, by_column: np.ndarray
) -> None:
    """Positive floats order like their bits, and a maximum of integers uses vector instructions."""
    for i in range(len(bits)):
        best, rank, row = np.int32(0), row_rank[i], bits[i]
        for j in range(len(row)):
            size = np.int32(row[j] & np.int32(0x7FFFFFFF))
            best = max(best, size if column_rank[j] < rank else np.int32(0))
            by_column[j] = max(by_column[j], size if column_rank[j] > rank else np.int32(0))
        by_row[i] = best


class _Nearest:
    """Each gene's largest correlation with a better one, and the best gene's correlation with each."""

    def __init__(self, weight: np.ndarray) -> None:
        order = best_first(weight)
        self.best, self.rank = order[0], np.empty(len(weight), np.int32)
        self.rank[order] = np.arange(len(weight))
        self.with_best = np.full(len(weight), np.inf, np.float32)

    def reduce(self, tile: np.ndarray, rows: slice, columns: slice, largest: np.ndarray) -> None:
        by_row = np.empty(len(tile), np.int32)
        _reduce(tile.view(np.int32), self.rank[rows], self.rank[columns], by_row, largest[columns].view(np.int32))
        np.maximum(largest[rows], by_row.view(np.float32), out=largest[rows])
        if rows.start <= self.best < rows.stop:
            self.with_best[columns] = tile[self.best - rows.start]
        if columns.start <= self.best < columns.stop:
            self.with_best[rows] = tile[:, self.best - columns.start]

    def finish(self, largest: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """The independence of these genes, which are the ones that take part."""
        others = np.abs(self.with_best[genes[genes != self.best]])
        largest[self.best] = others.min() if len(others) else 0
        return np.exp(-np.minimum(largest[genes], 1).astype(float))


def _in_memory(unit: np.ndarray, weight: np.ndarray) -> np.ndarray:
    (n_samples, n_genes), nearest = unit.shape, _Nearest(weight)
    size = 256 if n_genes < 2048 else 1024 if 256 <= n_samples <= 8192 and n_genes >= 8192 else 512
    tiles = blocks(n_genes, size)
    lower = [(rows, columns) for index, rows in enumerate(tiles) for columns in tiles[: index + 1]]

    def reduce(group: slice) -> np.ndarray:
        largest, buffer = np.zeros(n_genes, np.float32), np.empty(size * size, np.float32)
        for rows, columns in lower[group]:
            left, right = unit[:, rows], unit[:, columns]
            tile = buffer[: left.shape[1] * right.shape[1]].reshape(left.shape[1], -1)
            nearest.reduce(np.matmul(left.T, right, out=tile), rows, columns, largest)
        return largest

    groups, largest = blocks(len(lower), min(8, 2**28 // (size * size * n_samples))), np.zeros(n_genes, np.float32)
    waves = blocks(len(groups), 256)
    for wave in tracked(waves, "Independence", len(waves)):
        largest = np.max([largest, *run(reduce, groups[wave], "Independence")], axis=0)
    return nearest.finish(largest, np.arange(n_genes))


@kernel
def _add_sparse_products(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, start: int, out: np.ndarray
) -> None:
    """out[g - start, h] gains the products of genes g and h <= g. Gene by gene, so that its row stays in cache."""
    cursor = np.empty(len(indptr) - 1, np.int64)
    for i in range(len(cursor)):
        cursor[i] = indptr[i] + np.searchsorted(indices[indptr[i] : indptr[i + 1]], start)
    for g in range(len(out)):
        row = out[g]
        for i in range(len(cursor)):
            if cursor[i] < indptr[i + 1] and indices[cursor[i]] == start + g:
                value = np.float64(data[cursor[i]])
                cursor[i] += 1
                for entry in range(np.uint64(indptr[i]), np.uint64(cursor[i])):
                    row[np.uint32(indices[entry])] += value * data[entry]


def _strip(matrix: Matrix, mean: np.ndarray, norm: np.ndarray, rows: slice) -> np.ndarray:
    """Correlations of these genes with those up to them, from one pass over the chunks."""
    shape, before = (rows.stop - rows.start, rows.stop), slice(0, rows.stop)
    total = np.zeros(shape)

    def products(chunk: Chunk, _: slice) -> np.ndarray | None:
        # One chunk at a time adds to the total itself; a Dask worker has to send its share.
        out = np.zeros(shape) if matrix.on_dask else total
        if sparse.issparse(chunk):
            arrays = (chunk.data, chunk.indices, chunk.indptr)
            run(lambda g: _add_sparse_products(*arrays, rows.start + g.start, out[g]), blocks(shape[0], 64))
        else:
            unit = scaled(chunk[:, before], mean[before], norm[before])
            run(lambda g: np.add(out[g], unit[:, rows][:, g].T @ unit, out=out[g]), blocks(shape[0], 128))
        return out if matrix.on_dask else None

    for share in matrix.map(products, None, one_by_one=True):
        if share is not None:
            total += share
    if matrix.is_sparse():
        for g, row in enumerate(total, rows.start):
            row[:] = (row - matrix.n_samples * mean[g] * mean[before]) / (norm[g] * norm[before])
    square = np.tril(total[:, rows])
    total[:, rows] = square + np.tril(square, -1).T
    return total.astype(np.float32)


def _streamed(matrix: Matrix, genes: np.ndarray, mean: np.ndarray, norm: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if len(genes) < 0.8 * matrix.n_genes:
        matrix, genes = matrix.keep_genes(genes), np.arange(len(genes))
    # Cutting out a few genes would copy the matrix: they come last instead, and correlate with nothing.
    padded = np.full((matrix.n_genes, 3), [0, np.inf, -np.inf]).T.copy()
    padded[:, genes] = mean, norm, weight
    nearest, largest = _Nearest(padded[2]), np.zeros(matrix.n_genes, np.float32)
    on_disk = not matrix.in_memory and not matrix.on_dask  # then each strip is a dear pass
    strips = blocks(matrix.n_genes, min(1024, _STRIP_VALUES * (4 if on_disk else 1) // matrix.n_genes))
    for rows in tracked(strips, "Independence", len(strips)):
        nearest.reduce(_strip(matrix, padded[0], padded[1], rows), rows, slice(0, rows.stop), largest)
    return nearest.finish(largest, genes)


def independence(matrix: Matrix, genes: np.ndarray, moments: Moments, weight: np.ndarray) -> np.ndarray:
    """Among these genes, none of them constant. The most distinctive takes its smallest correlation with another."""
    if not len(genes):
        return np.zeros(0)
    mean, norm = moments.mean[genes], moments.deviation[genes] * np.sqrt(matrix.n_samples - 1)
    with serial_blas():
        if matrix.array is None:
            return _streamed(matrix, genes, mean, norm, weight)
        check_size(f"Independence of {len(genes):,} genes", n_bytes=4 * matrix.n_samples * len(genes))
        return _in_memory(scaled(matrix.array, mean, norm, genes=genes), weight)
