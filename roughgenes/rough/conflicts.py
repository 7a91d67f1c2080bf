"""Conflicts: pairs of neighbours from different classes. Every rough-set quantity follows from them.

They only get fewer as genes are added. While they are too many to hold, they are listed anew in batches,
from the samples sorted by the first gene.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.compiled import kernel
from .._core.progress import tracked
from .._core.threads import blocks, run, thread_count
from .space import Genes, Space

PAIRS_IN_MEMORY = 2**24
PAIRS_IN_BATCH = 2**21


class Pairs(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    squared: np.ndarray  # their squared distance on the genes so far

    def take(self, which: slice | np.ndarray) -> "Pairs":
        return Pairs(self.first[which], self.second[which], self.squared[which])


def _joined(pieces: list[Pairs]) -> Pairs:
    return pieces[0] if len(pieces) == 1 else Pairs(*map(np.concatenate, zip(*pieces, strict=True)))


@kernel
def _list_pairs(
    points: np.ndarray,
    y: np.ndarray,
    ids: np.ndarray,
    ends: np.ndarray,
    start: int,
    stop: int,
    limit: float,
    out: Pairs,
) -> int:
    """Conflicts of the sorted samples start..stop with the later ones in their windows; points is genes x samples."""
    n_pairs = 0
    squared = np.empty(len(y))
    first, second, distances = out
    for i in range(start, stop):
        window = squared[: ends[i] - i - 1]
        for g in range(len(points)):
            here = points[g, i]
            others = points[g, i + 1 :]
            for j in range(len(window)):
                window[j] = (window[j] if g else 0.0) + (here - others[j]) * (here - others[j])
        labels = y[i + 1 :]
        names = ids[i + 1 :]
        for j in range(len(window)):  # written, then kept or not: a branch here would be mispredicted
            slot = np.uint64(n_pairs)
            first[slot], second[slot], distances[slot] = ids[i], names[j], window[j]
            n_pairs += (window[j] <= limit) & (labels[j] != y[i])
    return n_pairs


@kernel
def _deepen(scaling: tuple[np.ndarray, ...], pairs: Pairs, genes: np.ndarray, limit: float, depth: np.ndarray) -> None:
    values, origin, unit = scaling
    for pair in range(len(pairs.first)):
        i = pairs.first[pair]
        j = pairs.second[pair]
        squared = pairs.squared[pair]
        used = 0
        if min(depth[i], depth[j]) > len(genes):
            continue
        while squared <= limit and used < len(genes):
            g = genes[used]
            step = (values[i, g] - origin[g]) / unit[g] - (values[j, g] - origin[g]) / unit[g]
            squared += step * step
            used += 1
        used += squared <= limit
        depth[i], depth[j] = max(depth[i], used), max(depth[j], used)


class Conflicts:
    """The conflicts on one gene set."""

    def __init__(self, space: Space, genes: Genes = (), held: Pairs | None = None) -> None:
        self.space = space
        self.genes = [int(gene) for gene in genes]
        self._held = held

    def adding(self, gene: int) -> "Conflicts":
        if self._held is None:
            return Conflicts(self.space, [*self.genes, gene])
        first, second, squared = self._held
        column = self.space.coordinates([gene])[:, 0]
        pairs = Pairs(first, second, squared + (column[first] - column[second]) ** 2)
        return Conflicts(self.space, [*self.genes, gene], pairs.take(pairs.squared <= self.space.limit))

    def batches(self) -> Iterator[Pairs]:
        if self._held is not None:
            yield from map(self._held.take, blocks(len(self._held.first), PAIRS_IN_BATCH))
            return
        kept: list[Pairs] = []
        n_pairs = 0
        for batch in self._list():
            yield batch
            n_pairs += len(batch.first)
            kept = [*kept, batch] if n_pairs <= PAIRS_IN_MEMORY else []
        if kept:
            self._held = _joined(kept)

    def _list(self) -> Iterator[Pairs]:
        space = self.space
        n = len(self.space.y)
        points = space.coordinates(self.genes) if self.genes else np.zeros((n, 1))
        ids = np.argsort(points[:, 0], kind="stable").astype(np.int32)
        points, y = np.ascontiguousarray(points[ids].T), space.y[ids]
        # The windows are a little wide; the exact test is made pair by pair.
        ends = np.searchsorted(points[0], points[0] + space.radius * (1 + 1e-9) + 1e-9, "right")
        before = np.concatenate([[0], np.cumsum(ends - np.arange(n) - 1)])
        starts = np.flatnonzero(np.diff(before[:-1] // PAIRS_IN_BATCH, prepend=-1)).tolist()

        def list_pairs(rows: tuple[int, int]) -> Pairs:
            room = before[rows[1]] - before[rows[0]] + 1
            out = Pairs(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
            n_pairs = _list_pairs(points, y, ids, ends, *rows, space.limit, out)
            return Pairs(*(column[:n_pairs].copy() for column in out))

        pieces = list(pairwise([*starts, n]))
        found = []
        waves = blocks(len(pieces), thread_count())
        for wave in tracked(waves, f"Neighbours on {len(self.genes)} genes", len(waves)):
            found += run(list_pairs, pieces[wave])
            if wave.stop == len(pieces) or sum(len(piece.first) for piece in found) >= PAIRS_IN_BATCH // 2:
                yield _joined(found)
                found = []

    def depths(self, genes: Genes = ()) -> np.ndarray:
        """How many of these further genes, in order, each sample needs to be free of conflicts.

        One more than there are genes means that it stays in the boundary.
        """
        space, genes = self.space, np.array(genes, np.int64)
        if len(genes) and not self.genes:  # every sample is in conflict so far, and sorting spares most pairs
            return 1 + Conflicts(space, genes[:1]).depths(genes[1:])

        def deepen(pairs: Pairs) -> np.ndarray:
            own = depth.copy()
            _deepen(space.scaling, pairs, genes, space.limit, own)
            return own

        depth = np.zeros(len(space.y), np.int64)
        for batch in self.batches():
            # A wide radius makes each pair dear, so the pieces stay short enough to be interrupted.
            pieces = blocks(len(batch.first), min(2**18, 2**28 // (len(genes) + 1)))
            depth = np.max([depth, *run(deepen, [batch.take(piece) for piece in pieces])], axis=0)
        return depth
