"""SNR made conditional: the Mahalanobis distance between each pair of classes, as genes are added.

docs/panel-method.md has the formulas and the reasons for the constants.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import check_size
from .._core.matrix import Chunk, Matrix, as_dense, take_genes
from .._core.threads import blocks, run
from .moments import Moments
from .order import best_first

PRIOR_DF = 4  # pseudo-samples that pull each variance toward the typical one
OFFSET = 0.2  # the share of the typical standard deviation that is added to each
OWN = 0.5  # the weight of a pair's own variances against the mean over all classes
MOST_CORRELATION = 0.9
DF_PER_GENE = 150  # degrees of freedom for each panel gene at which half of a weak correlation is believed
SOFT = 1.5  # a pair's loss is 1 / (SOFT + d^2)
POOL = 500


class Caution(NamedTuple):
    """How far what the training samples show is trusted to hold in new ones."""

    offset: float = OFFSET
    most_trust: float = MOST_CORRELATION  # the share of a weak correlation that is believed, however many samples
    near_copies: float = MOST_CORRELATION  # the weight of the fifth power, which keeps near copies out


class Effects:
    """Standardised differences between the means of two classes."""

    def __init__(self, moments: Moments, genes: np.ndarray, offset: float) -> None:
        self.offset = offset
        self.df = int(moments.counts.sum()) - len(moments.counts)
        self.means, variances = moments.means[:, genes], moments.squares[:, genes] / (moments.counts[:, None] - 1)
        pooled = moments.within[genes] / self.df
        spread = pooled[pooled > 1e-12 * moments.span[genes] ** 2]
        self.typical = float(np.median(spread if len(spread) else moments.deviation[genes] ** 2))
        # A pair's moderated variance is the sum of its two halves.
        mixed = OWN * variances + (1 - OWN) * variances.mean(0)
        self.halves = (self.df * mixed + PRIOR_DF * self.typical) / (2 * (self.df + PRIOR_DF))
        self.pairs = np.triu_indices(len(moments.counts), 1)

    def of(self, first: Any, second: Any, places: Any = slice(None)) -> np.ndarray:
        means, halves = self.means[:, places], self.halves[:, places]
        return (means[first] - means[second]) / (
            np.sqrt(halves[first] + halves[second]) + self.offset * self.typical**0.5
        )

    def pool(self, size: int) -> np.ndarray:
        """The places of every pair's best gene, then of every pair's second best, and so on, up to about `size`."""
        rank = np.full(self.means.shape[1], size)
        pairs = list(zip(*self.pairs, strict=True))
        for top in run(lambda pair: best_first(np.abs(self.of(*pair)), size), pairs):
            rank[top] = np.minimum(rank[top], np.arange(len(top)))
        return np.flatnonzero(rank <= np.sort(rank)[min(size, len(rank)) - 1])


def within_class_correlations(matrix: Matrix, y: np.ndarray, moments: Moments, genes: np.ndarray) -> np.ndarray:
    means = moments.means[:, genes]

    def products(chunk: Chunk, rows: slice) -> Any:
        def of_some(some: slice) -> np.ndarray:
            residuals = as_dense(columns[some]) - means[y[rows][some]]
            return residuals.T @ residuals

        columns = take_genes(chunk, genes)
        pieces = blocks(columns.shape[0], 512)
        return sum(sum(run(of_some, pieces[wave])) for wave in blocks(len(pieces), 8))

    total: Any = sum(matrix.map(products))
    spread = total.diagonal() > 1e-12 * moments.span[genes] ** 2
    norm = np.where(spread, np.sqrt(total.diagonal()), np.inf)
    return total / norm / norm[:, None]


class Separation:
    """Distances between the classes for panels from a pool of genes. A panel is a list of places in the pool."""

    def __init__(
        self,
        matrix: Matrix,
        y: np.ndarray,
        moments: Moments,
        candidates: np.ndarray,
        needed: np.ndarray,
        size: int,
        caution: Caution,
    ) -> None:
        """The pool holds the `needed` genes, and enough of the best candidates for a panel of this size."""
        self.caution = caution
        effects = Effects(moments, candidates, caution.offset)
        places = np.union1d(effects.pool(max(POOL, 2 * size)), np.searchsorted(candidates, needed))
        n_pairs, n_pool = len(effects.pairs[0]), len(places)
        job = f"A panel of {size:,} genes for {n_pairs:,} pairs of classes"
        check_size(job, n_bytes=40 * n_pool * (n_pool + n_pairs), operations=size**2 * n_pool * (size + n_pairs))
        self.genes, self.df = candidates[places], effects.df
        self.effects = effects.of(*effects.pairs, places)  # pairs x pool
        self.correlations = within_class_correlations(matrix, y, moments, self.genes)

    def squared_if_added(self, panel: Sequence[int]) -> np.ndarray:
        """d^2, pairs x pool, of the panel with each further gene."""
        r, own = self.correlations[list(panel)], self.effects[:, list(panel)]
        # In few samples a weak correlation is mostly noise, but near copies are redundant at any size.
        # Odd powers of a correlation matrix keep it positive definite.
        trust = min(self.df / (self.df + DF_PER_GENE * max(1, len(panel))), self.caution.most_trust)
        believed = r * (trust + (1 - trust) * self.caution.near_copies * (r * r) ** 2)
        inner = believed[:, list(panel)]
        np.fill_diagonal(inner, 1)
        inverse = np.linalg.inv(inner)
        slopes = inverse @ believed
        unexplained = np.maximum(1 - (slopes * believed).sum(0), 1e-6)
        return (own @ inverse * own).sum(1, keepdims=True) + (self.effects - own @ slopes) ** 2 / unexplained

    def distance(self, panel: Sequence[int]) -> float:
        return float(one_distance(self.squared_if_added(panel[:-1])[:, panel[-1]])) if len(panel) else 0.0


def one_distance(squared: np.ndarray) -> np.ndarray:
    """The distance that would give the same loss if all pairs (rows) had it."""
    return np.sqrt(np.maximum(1 / (1 / (SOFT + squared)).mean(0) - SOFT, 0))
