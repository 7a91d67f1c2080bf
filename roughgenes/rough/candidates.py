"""What each gene would leave in conflict if it were added next."""

import numpy as np

from .._core.compiled import kernel
from .._core.threads import blocks, gene_blocks, run
from .conflicts import Conflicts, Pairs
from .space import Space

SORT_FROM_SAMPLES = 1500  # below this, trying all pairs is faster than sorting each gene


@kernel
def _scan(
    scaling: tuple[np.ndarray, ...],
    samples: np.ndarray,
    pairs: Pairs,
    limit: float,
    start: int,
    marks: np.ndarray,
    n_pairs: np.ndarray,
) -> None:
    """Pairs outside, genes inside: the inner loop then uses vector instructions. Pairs index `samples`."""
    values, origin, unit = scaling
    points = np.zeros((len(samples), 64))
    hit = np.empty((len(samples), 64), np.uint8)
    tally = np.empty(64, np.int32)
    for first in range(0, len(n_pairs), 64):
        width = min(64, len(n_pairs) - first)
        offset = start + first
        low = origin[offset:]
        span = unit[offset:]
        for i in range(len(samples)):
            row = values[samples[i], offset:]
            for g in range(width):
                points[i, g] = (row[g] - low[g]) / span[g]
            for g in range(64):
                hit[i, g] = 0
        for g in range(64):
            tally[g] = 0
        for pair in range(len(pairs.first)):
            a = np.uint32(pairs.first[pair])
            b = np.uint32(pairs.second[pair])
            squared = pairs.squared[pair]
            for g in range(64):
                step = points[a, g] - points[b, g]
                close = squared + step * step <= limit
                tally[g] += close
                hit[a, g] |= close
                hit[b, g] |= close
        for i in range(len(samples)):
            marked = marks[samples[i], offset:]
            for g in range(width):
                marked[g] |= hit[i, g]
        for g in range(width):
            n_pairs[first + g] += tally[g]


@kernel
def _slide(points: np.ndarray, y: np.ndarray, n_classes: int, limit: float) -> tuple[int, int]:
    """Samples and pairs in conflict on one sorted gene, from the class counts in a sliding window."""
    counts = np.zeros(n_classes, np.int64)
    low = 0
    high = 0
    n_samples = 0
    n_ends = 0
    for i in range(len(points)):
        while high < len(points) and (high <= i or (points[high] - points[i]) * (points[high] - points[i]) <= limit):
            counts[y[high]] += 1
            high += 1
        while (points[i] - points[low]) * (points[i] - points[low]) > limit:
            counts[y[low]] -= 1
            low += 1
        n_others = high - low - counts[y[i]]
        n_samples += n_others > 0
        n_ends += n_others
    return n_samples, n_ends // 2


def _first_gene(space: Space) -> tuple[np.ndarray, np.ndarray]:
    n_classes = int(space.y.max()) + 1

    def count(genes: slice) -> list[tuple[int, int]]:
        columns = np.ascontiguousarray(space.coordinates(np.arange(genes.start, genes.stop)).T)
        orders = zip(columns, columns.argsort(), strict=True)
        return [_slide(column[order], space.y[order], n_classes, space.limit) for column, order in orders]

    pieces = blocks(len(space.unit), max(16, 2**18 // len(space.y)))
    n_samples, n_pairs = np.concatenate(run(count, pieces, "Neighbours on one gene")).T
    return n_samples, n_pairs


def conflicts_left(conflicts: Conflicts) -> tuple[np.ndarray, np.ndarray]:
    """By gene: the numbers of samples and of pairs that stay in conflict."""
    space = conflicts.space
    if not conflicts.genes and len(space.y) >= SORT_FROM_SAMPLES:
        return _first_gene(space)
    marks = np.zeros(space.values.shape, np.uint8)
    n_pairs = np.zeros(len(space.unit), np.int64)

    def scan(batch: Pairs) -> None:
        involved = np.zeros(len(space.y), bool)
        involved[batch.first] = involved[batch.second] = True
        place = np.cumsum(involved, dtype=np.int32) - np.int32(1)
        samples = np.flatnonzero(involved)
        fixed = (space.scaling, samples, Pairs(place[batch.first], place[batch.second], batch.squared), space.limit)
        pieces = gene_blocks(len(n_pairs), len(batch.first) + len(samples), 2**26)
        run(lambda genes: _scan(*fixed, genes.start, marks, n_pairs[genes]), pieces, "Trying genes")

    for batch in conflicts.batches():
        scan(batch)
    return marks.sum(0, dtype=np.uint8 if len(marks) < 256 else np.int32).astype(np.int64), n_pairs
