"""The order in which genes enter the path of L1 logistic regression.

scikit-learn's solvers fit every gene at each penalty, and the multinomial one cannot follow a path quickly.
Here coordinate descent runs only on the few genes whose gradient reaches the penalty, and stops with the last
gene that is wanted.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._core.compiled import summing_kernel
from .._core.matrix import Chunk, Matrix, take_genes
from .._core.threads import gene_blocks, run
from .order import best_first
from .scaling import scaled

_STEP = 0.96
_SMALLEST_PENALTY = 1e-3  # of the largest


@summing_kernel
def _residuals(scores: np.ndarray, y: np.ndarray, c: int, residual: np.ndarray, weight: np.ndarray) -> None:
    """With one row of scores, the model is binary and the other class scores 0."""
    for i in range(len(y)):
        total = np.exp(-scores[0, i]) if len(scores) == 1 else 0.0
        for other in range(len(scores)):
            total += 1.0 if other == c else np.exp(scores[other, i] - scores[c, i])
        residual[i] = (y[i] == c) - 1 / total
        weight[i] = max((1 - 1 / total) / total, 1e-5)


@summing_kernel
def _descend(genes: np.ndarray, penalty: np.ndarray, y: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> float:
    """One Newton step for each class, solved by coordinate descent; returns the largest weighted squared change."""
    n, largest = len(y), 0.0
    residual, weight, curvature = np.empty(n), np.empty(n), np.empty(len(genes))
    for c in range(len(coef)):
        _residuals(scores, y, c, residual, weight)
        for g in range(len(genes)):
            curvature[g] = 0.0
        for _ in range(50):
            moved = 0.0
            for g in range(len(genes)):
                gene, slope = genes[g], 0.0
                for i in range(n):
                    slope += gene[i] * residual[i]
                if coef[c, g] == 0 and abs(slope) <= penalty[g] * n:
                    continue
                if curvature[g] == 0:
                    total = 0.0
                    for i in range(n):
                        total += weight[i] * gene[i] * gene[i]
                    curvature[g] = total
                pull = slope + curvature[g] * coef[c, g]
                new = np.sign(pull) * max(abs(pull) - penalty[g] * n, 0.0) / curvature[g]
                change, coef[c, g] = new - coef[c, g], new
                for i in range(n):
                    residual[i] -= change * weight[i] * gene[i]
                    scores[c, i] += change * gene[i]
                moved = max(moved, curvature[g] * change * change / n)
            largest = max(largest, moved)
            if moved < 1e-9:
                break
    return largest


@dataclass(frozen=True)
class Held:
    """Standardised genes in memory."""

    values: np.ndarray

    def columns(self, places: np.ndarray) -> np.ndarray:
        return self.values[:, places]

    def largest_products(self, residuals: np.ndarray) -> np.ndarray:
        """By gene: its largest absolute product with a row of the residuals."""
        residuals = residuals.astype(np.float32)
        pieces = gene_blocks(*self.values.shape[::-1])
        return np.concatenate(run(lambda genes: np.abs(residuals @ self.values[:, genes]).max(0), pieces))


@dataclass(frozen=True)
class Streamed:
    """The same for a matrix that is sparse or on disk: only the genes on the path are ever made dense."""

    matrix: Matrix
    genes: np.ndarray
    origin: np.ndarray  # by gene of `genes`
    unit: np.ndarray
    order: np.ndarray  # of the samples, as the solver has them

    def columns(self, places: np.ndarray) -> np.ndarray:
        values = self.matrix.columns(self.genes[places])
        return scaled(values, self.origin[places], self.unit[places], rows=self.order)

    def largest_products(self, residuals: np.ndarray) -> np.ndarray:
        by_sample = np.empty(residuals.shape[::-1], np.float32)
        by_sample[self.order] = residuals.T
        genes, origin, unit = self.genes, self.origin, self.unit  # a Dask worker is sent these, and not the matrix

        def products(chunk: Chunk, rows: slice) -> np.ndarray:
            if not sparse.issparse(chunk):
                return scaled(take_genes(chunk, genes), origin, unit).T @ by_sample[rows]
            uncentred = (chunk.T @ by_sample[rows])[genes]
            return (uncentred - np.outer(origin, by_sample[rows].sum(0, float))) / unit[:, None]

        total: Any = sum(self.matrix.map(products, None))
        return np.abs(total).max(1)


class _Path:
    def __init__(self, values: Held | Streamed, y: np.ndarray, free: list[int]) -> None:
        self.values = values
        self.y = y
        self.n_unpenalised = 1 + len(free)
        self.active = np.zeros(0, int)
        self.genes = np.ones((1, len(y)))  # the intercept, then the active genes
        self.scores = np.zeros((y.max() + 1 if y.max() > 1 else 1, len(y)))
        self.coef = np.zeros((len(self.scores), 1))
        self.activate(np.array(free, int))

    def activate(self, genes: np.ndarray) -> None:
        if not len(genes):
            return
        self.active = np.concatenate([self.active, genes])
        self.genes = np.ascontiguousarray(np.vstack([self.genes, self.values.columns(genes).T]))
        self.coef = np.hstack([self.coef, np.zeros((len(self.coef), len(genes)))])

    def solve(self, penalty: float) -> None:
        penalties = np.full(len(self.genes), penalty)
        penalties[: self.n_unpenalised] = 1e-4  # not 0: a required gene may part the classes by itself
        penalties[0] = 0
        for _ in range(100):
            if _descend(self.genes, penalties, self.y, self.coef, self.scores) < 1e-8:
                break

    def residuals(self) -> np.ndarray:
        residuals, weight = np.empty(self.scores.shape), np.empty(len(self.y))
        for c, residual in enumerate(residuals):
            _residuals(self.scores, self.y, c, residual, weight)
        return residuals / len(self.y)

    def gradient(self) -> np.ndarray:
        """By gene, the largest over the classes; 0 for the active genes."""
        gradient = self.values.largest_products(self.residuals())
        gradient[self.active] = 0
        return gradient


def entry_order(values: Held | Streamed, y: np.ndarray, size: int, free: list[int]) -> np.ndarray:
    """The first `size` standardised columns to enter, after the unpenalised ones in `free`.

    Where the path ends first, the genes that came closest to entering follow.
    """
    path, entered = _Path(values, y, free), dict.fromkeys(free)
    path.solve(0)
    gradient = path.gradient()
    penalty = largest = float(gradient.max())
    while len(entered) < size and penalty > largest * _SMALLEST_PENALTY:
        penalty *= _STEP
        joining = np.flatnonzero(gradient > penalty * (2 - 1 / _STEP))  # the strong rule; checked below
        while True:
            path.activate(joining[best_first(gradient[joining])])
            path.solve(penalty)
            gradient = path.gradient()
            if not len(joining := np.flatnonzero(gradient > penalty)):
                break
        sizes = np.abs(path.coef[:, 1:]).max(0)
        entered |= dict.fromkeys(path.active[best_first(sizes)[: (sizes > 1e-9).sum()]].tolist())
    gradient[path.active] = np.abs(path.residuals() @ path.genes[1:].T).max(0)
    return np.array(list(entered | dict.fromkeys(best_first(gradient, 2 * size).tolist()))[:size])
