"""Approximations, dependency and significance of a gene set."""

import numpy as np
from scipy.spatial import KDTree

from .._stats.order import canonical_samples, evenly_spaced
from .conflicts import Conflicts
from .space import Genes, Space


def boundary(space: Space, genes: Genes) -> np.ndarray:
    """Whether each sample has a neighbour of another class; the others form the positive region."""
    return Conflicts(space).depths(genes) > len(genes)


def approximations(space: Space, genes: Genes) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper approximation of each class, as samples x classes."""
    upper = np.eye(space.y.max() + 1, dtype=bool)[space.y]
    for first, second, _ in Conflicts(space, genes).batches():
        upper[first, space.y[second]] = upper[second, space.y[first]] = True
    return upper & (upper.sum(1, keepdims=True) == 1), upper


def dependency(space: Space, genes: Genes) -> float:
    """The share of samples in the positive region."""
    return float(np.mean(~boundary(space, genes)))


def dependency_curve(space: Space, genes: Genes) -> np.ndarray:
    """The dependency after each gene."""
    freed = np.bincount(Conflicts(space).depths(genes), minlength=len(genes) + 1) if len(genes) else np.zeros(1)
    return np.cumsum(freed)[1 : len(genes) + 1] / len(space.y)


def significance(space: Space, gene: int, given: Genes) -> float:
    """How much the dependency rises when the gene joins the given ones."""
    return dependency(space, [*given, gene]) - dependency(space, given)


def neighbour_radius(points: np.ndarray, n_neighbors: int = 5) -> float:
    """The radius within which the median sample has this many others. It reads no labels."""
    asked = points[evenly_spaced(canonical_samples(points), 1000)]
    k = max(1, min(n_neighbors, len(points) // 4))
    # A little more, so that rounding does not decide about the very neighbour that set the radius.
    return float(np.median(KDTree(points).query(asked, [k + 1])[0])) * (1 + 1e-9)


def with_neighbour_radius(space: Space) -> Space:
    """The same samples at the radius that their distances on all genes suggest."""
    return space.with_radius(neighbour_radius(space.coordinates(np.arange(len(space.unit)))))
