"""Rank sums, and the Wilcoxon and Kruskal-Wallis weights.

A value and its sample's group are packed into one integer that sorts like the value,
because NumPy sorts integers with vector instructions, several times faster than any argsort.
"""

import numpy as np

from .._core.compiled import kernel
from .._core.matrix import Chunk, Matrix
from .._core.progress import tracked
from .._core.threads import blocks, gene_blocks, run

_KEYS_IN_MEMORY = 2**25


@kernel
def _dense_keys(values: np.ndarray, start: int, groups: np.ndarray, group_bits: int, keys: np.ndarray) -> None:
    """The group replaces the last bits of a float64, which a float32 never uses."""
    n_genes, n_samples = keys.shape
    for first in range(0, n_samples, 64):
        for g in range(n_genes):
            column, tags, out = values[first : first + 64, start + g], groups[first:], keys[g, first:]
            for i in range(len(column)):
                bits = np.float64(np.float64(column[i]) + 0.0).view(np.int64)  # adding 0 turns -0 into 0
                bits ^= (bits >> 63) & 0x7FFFFFFFFFFFFFFF
                out[i] = (bits >> group_bits << group_bits) | tags[i]


@kernel
def _add_ranks(keys: np.ndarray, group_bits: int, zero: int, n_zeros: int, sums: np.ndarray) -> float:
    """Add twice each mid-rank to its group and return sum(t^3 - t) over ties. Keys above `zero` follow n_zeros."""
    mask, ties, first = (1 << group_bits) - 1, 0.0, 0
    while first < len(keys):
        end, ceiling = first + 1, keys[first] | mask
        while end < len(keys) and keys[end] <= ceiling:
            end += 1
        doubled = first + end + 1 + (2 * n_zeros if keys[first] > zero else 0)
        if end == first + 1:
            sums[np.uint64(keys[first] & mask)] += doubled
        else:
            for i in range(first, end):
                sums[np.uint64(keys[i] & mask)] += doubled
            ties += float(end - first) ** 3 - (end - first)
        first = end
    return ties


@kernel
def _dense_sums(keys: np.ndarray, group_bits: int, sums: np.ndarray, ties: np.ndarray) -> None:
    for g in range(len(keys)):
        ties[g] = _add_ranks(keys[g], group_bits, np.int64(0), np.int64(0), sums[g])


def _rank_dense(values: np.ndarray, groups: np.ndarray, sums: np.ndarray, ties: np.ndarray) -> None:
    group_bits = int(groups.max()).bit_length()

    def rank(genes: slice) -> None:
        tiles = blocks(genes.stop - genes.start, max(16, 2**16 // len(values)))
        buffer = np.empty((tiles[0].stop, len(values)), np.int64)
        for tile in tiles:
            keys = buffer[: tile.stop - tile.start]
            _dense_keys(values, genes.start + tile.start, groups, group_bits, keys)
            keys.sort(axis=1)
            _dense_sums(keys, group_bits, sums[genes][tile], ties[genes][tile])

    run(rank, gene_blocks(values.shape[1], len(values), 2**19), "Ranking")


@kernel
def _sparse_keys(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    groups: np.ndarray,
    group_bits: int,
    start: int,
    stop: int,
) -> np.ndarray:
    """Gene, value as float32, group: one sort then orders a whole block of genes."""
    keys, n_keys = np.empty(len(data), np.int64), 0
    for i in range(len(groups)):
        first = indptr[i] + np.searchsorted(indices[indptr[i] : indptr[i + 1]], start)
        for entry in range(first, indptr[i + 1]):
            if indices[entry] >= stop:
                break
            value = np.float32(data[entry])
            bits = np.int64(np.float32(value).view(np.int32))
            bits = (bits ^ ((bits >> 31) & 0x7FFFFFFF)) + (1 << 31)
            keys[n_keys] = ((((indices[entry] - start) << 32) | bits) << group_bits) | groups[i]
            n_keys += value != 0
    return keys[:n_keys].copy()


@kernel
def _sparse_sums(keys: np.ndarray, group_bits: int, sizes: np.ndarray, sums: np.ndarray, ties: np.ndarray) -> None:
    first, zeros, n_samples = 0, sizes.copy(), sizes.sum()
    for g in range(len(sums)):
        zero, end, n_negative = ((g << 32) | (1 << 31)) << group_bits, first, 0
        for group in range(len(sizes)):
            zeros[group] = sizes[group]
        while end < len(keys) and keys[end] >> (32 + group_bits) == g:
            zeros[keys[end] & ((1 << group_bits) - 1)] -= 1
            n_negative += keys[end] < zero
            end += 1
        n_zeros = n_samples - (end - first)
        ties[g] = _add_ranks(keys[first:end], group_bits, zero, n_zeros, sums[g]) + float(n_zeros) ** 3 - n_zeros
        for group in range(len(sizes)):
            sums[g, group] += zeros[group] * (2 * n_negative + n_zeros + 1)
        first = end


def _rank_sparse(matrix: Matrix, groups: np.ndarray, sums: np.ndarray, ties: np.ndarray) -> None:
    group_bits, sizes = int(groups.max()).bit_length(), np.bincount(groups)
    filled = np.cumsum(sum(matrix.map(lambda chunk, _: np.bincount(chunk.indices, minlength=matrix.n_genes))))
    # Each block is one pass over the matrix: cheap in memory, dear on disk.
    per_block = min(_KEYS_IN_MEMORY // 8, max(2**16, filled[-1] // 4 + 1)) if matrix.in_memory else _KEYS_IN_MEMORY
    block_of = filled // per_block + (np.arange(matrix.n_genes) >> (31 - group_bits))
    starts = np.flatnonzero(np.diff(block_of, prepend=-1)).tolist()

    def rank(genes: slice) -> None:
        def keys_of(chunk: Chunk, rows: slice) -> np.ndarray:
            arrays = (chunk.data, chunk.indices, chunk.indptr)
            return _sparse_keys(*arrays, groups[rows], group_bits, genes.start, genes.stop)

        keys = np.concatenate(list(matrix.map(keys_of, None)))
        keys.sort()
        _sparse_sums(keys, group_bits, sizes, sums[genes], ties[genes])

    pieces = [slice(*ends) for ends in zip(starts, [*starts[1:], matrix.n_genes], strict=True)]
    if matrix.in_memory:
        run(rank, pieces, "Ranking")
    else:
        for piece in tracked(pieces, "Ranking", len(pieces)):
            rank(piece)


def rank_sums(matrix: Matrix, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of mid-ranks (genes x groups), and each gene's sum of t^3 - t over its ties."""
    sums, ties = np.zeros((matrix.n_genes, int(groups.max()) + 1)), np.zeros(matrix.n_genes)
    if matrix.is_sparse():
        _rank_sparse(matrix, groups, sums, ties)
    else:
        start = 0
        for values in matrix.dense_gene_blocks(np.arange(matrix.n_genes)):
            _rank_dense(values, groups, sums[start:], ties[start:])
            start += values.shape[1]
    return sums / 2, ties


def auc_against_rest(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Genes x classes; at least one half, whichever way the gene points."""
    pairs = sizes * (sizes.sum() - sizes)
    wins = sums - sizes * (sizes + 1) / 2
    return np.maximum(wins, pairs - wins) / pairs


def wilcoxon(matrix: Matrix, y: np.ndarray) -> np.ndarray:
    """The AUC for two classes; Kruskal-Wallis H, corrected for ties, for more."""
    (sums, ties), sizes, n = rank_sums(matrix, y), np.bincount(y), float(len(y))
    if len(sizes) == 2:
        return auc_against_rest(sums, sizes)[:, 0]
    statistic = 12 / (n * (n + 1)) * ((sums - sizes * (n + 1) / 2) ** 2 / sizes).sum(1)
    untied = 1 - ties / (n**3 - n)
    return np.divide(statistic, untied, out=np.zeros_like(statistic), where=untied > 1e-14)


class RankCorrelation:
    """Every gene's ranks, for Spearman's correlation. They are halves, so their sums are exact in any order."""

    def __init__(self, values: np.ndarray) -> None:
        n_samples, n_genes = values.shape
        self.centred, ties = np.full((n_genes, n_samples), -(n_samples + 1.0)), np.zeros(n_genes)
        _rank_dense(values, np.arange(n_samples), self.centred, ties)  # twice the rank, less twice its mean
        self.norm = np.sqrt((float(n_samples) ** 3 - n_samples - ties) / 3)

    def _times(self, columns: np.ndarray) -> np.ndarray:
        pieces = gene_blocks(*self.centred.shape)
        return np.concatenate(run(lambda genes: self.centred[genes] @ columns, pieces))

    def auc(self, y: np.ndarray) -> np.ndarray:
        sizes = np.bincount(y)
        return auc_against_rest((self._times(np.eye(len(sizes))[y]) + sizes * (len(y) + 1)) / 2, sizes)

    def spearman(self, gene: int) -> np.ndarray:
        return self._times(self.centred[gene]) / np.maximum(self.norm * self.norm[gene], 1e-300)
