"""L1 logistic regression on the active genes, by coordinate descent over the samples."""

import numpy as np

from .._core.compiled import summing_kernel
from .lasso_path import LassoFit

_SETTLED = 1e-8  # by sample: the weighted squared change at which a fit ends
_MOST_NEWTON_STEPS = 100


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
    n = len(y)
    largest = 0.0
    residual = np.empty(n)
    weight = np.empty(n)
    curvature = np.empty(len(genes))
    for c in range(len(coef)):
        _residuals(scores, y, c, residual, weight)
        for g in range(len(genes)):
            curvature[g] = 0.0
        for _ in range(50):
            moved = 0.0
            for g in range(len(genes)):
                gene = genes[g]
                slope = 0.0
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


class LogisticFit(LassoFit):
    """Multinomial for more than two classes."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y
        self.genes = np.ones((1, len(y)))  # the intercept, then the active genes
        self.scores = np.zeros((y.max() + 1 if y.max() > 1 else 1, len(y)))
        self.coef = np.zeros((len(self.scores), 1))

    def add(self, columns: np.ndarray) -> None:
        self.genes = np.ascontiguousarray(np.vstack([self.genes, columns.T]))
        self.coef = np.hstack([self.coef, np.zeros((len(self.coef), columns.shape[1]))])

    def solve(self, penalties: np.ndarray) -> np.ndarray:
        penalties = np.concatenate([[0.0], penalties])
        for _ in range(_MOST_NEWTON_STEPS):
            if _descend(self.genes, penalties, self.y, self.coef, self.scores) < _SETTLED:
                break
        residuals = np.empty(self.scores.shape)
        weight = np.empty(len(self.y))
        for c, residual in enumerate(residuals):
            _residuals(self.scores, self.y, c, residual, weight)
        return residuals / len(self.y)

    @property
    def sizes(self) -> np.ndarray:
        return np.abs(self.coef[:, 1:]).max(0)
