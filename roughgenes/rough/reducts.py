"""Reducts: gene sets that keep the dependency of all genes and lose it when one is removed.

`preference` lists every gene, the most wanted first. Genes in `required` come first and are never removed.
"""

import numpy as np

from .candidates import conflicts_left
from .conflicts import Conflicts
from .space import Genes, Space


def _samples_needed(space: Space, preference: np.ndarray, tolerance: float) -> int:
    """The size of the positive region at which a reduct is complete."""
    n_positive = int((Conflicts(space).depths(preference) <= len(preference)).sum())
    return max(0, n_positive - int(tolerance * len(space.y) + 1e-9))


def _grow(conflicts: Conflicts, preference: np.ndarray, needed: int | None) -> list[int]:
    """Add the gene that frees most samples, then most pairs, until `needed` are free or no gene is left."""
    n = len(conflicts.space.y)
    left = preference[~np.isin(preference, conflicts.genes)]
    n_free = int((conflicts.depths() == 0).sum()) if conflicts.genes else 0
    while len(left) and (needed is None or n_free < needed):
        n_samples, n_pairs = (counts[left] for counts in conflicts_left(conflicts))
        tied = np.flatnonzero(n_samples == n_samples.min())
        best = tied[n_pairs[tied].argmin()]
        conflicts, n_free = conflicts.adding(left[best]), n - n_samples[best]
        left = np.delete(left, best)
    return conflicts.genes


def _prune(conflicts: Conflicts, preference: np.ndarray, needed: int) -> list[int]:
    """Drop genes from the end of `preference` while `needed` samples stay free.

    Dependency never falls when a gene is added, so the next gene that has to stay is the one at which
    the start of the list first suffices. All genes after it go in one step.
    """
    left = preference[~np.isin(preference, conflicts.genes)]
    while needed and len(left):
        depth = min(int(np.partition(conflicts.depths(left), needed - 1)[needed - 1]), len(left))
        if depth == 0:
            break
        conflicts, left = conflicts.adding(left[depth - 1]), left[: depth - 1]
    return conflicts.genes


def forward_reduct(space: Space, preference: np.ndarray, tolerance: float = 0, required: Genes = ()) -> list[int]:
    """Find a reduct by adding the most significant gene again and again, then removing what has become needless.

    Parameters
    ----------
    space
        The samples, their classes and the radius.
    preference
        Every column number, the most wanted first.
    tolerance
        Stop this close to the dependency of all genes.
    required
        Columns that come first and are never removed.

    Returns
    -------
    Column numbers, in the order in which they were added.

    Examples
    --------
    >>> import roughgenes as rg
    >>> import numpy as np
    >>> values = np.array([[0, 0], [1, 1], [0, 9], [9, 0]])
    >>> space = rg.rough.Space.min_max(values, np.array([0, 0, 1, 1]), radius=0.2)
    >>> rg.rough.forward_reduct(space, np.arange(2))
    [0, 1]
    """
    needed = _samples_needed(space, preference, tolerance)
    grown = _grow(Conflicts(space, required), preference, needed)
    kept = _prune(Conflicts(space, required), preference[np.isin(preference, grown)], needed)
    return [gene for gene in grown if gene in kept]


def backward_reduct(space: Space, preference: np.ndarray, required: Genes = ()) -> list[int]:
    """Start from all genes and remove the least wanted one that the dependency can spare, again and again.

    Parameters
    ----------
    space
        The samples, their classes and the radius.
    preference
        Every column number, the most wanted first.
    required
        Columns that come first and are never removed.

    Returns
    -------
    The column numbers of the reduct.

    Examples
    --------
    >>> import roughgenes as rg
    >>> import numpy as np
    >>> values = np.array([[0, 0], [1, 1], [0, 9], [9, 0]])
    >>> space = rg.rough.Space.min_max(values, np.array([0, 0, 1, 1]), radius=0.2)
    >>> sorted(rg.rough.backward_reduct(space, np.arange(2)))
    [0, 1]
    """
    return _prune(Conflicts(space, required), preference, _samples_needed(space, preference, 0))


def forward_order(space: Space, genes: np.ndarray, required: Genes = ()) -> list[int]:
    """Put genes in the order in which a forward search takes them.

    Parameters
    ----------
    space
        The samples, their classes and the radius.
    genes
        Column numbers, the most wanted first.
    required
        Those of them that come first.

    Returns
    -------
    The same column numbers.

    Examples
    --------
    >>> import roughgenes as rg
    >>> import numpy as np
    >>> values = np.array([[0, 0], [1, 1], [0, 9], [9, 0]])
    >>> space = rg.rough.Space.min_max(values, np.array([0, 0, 1, 1]), radius=0.2)
    >>> rg.rough.forward_order(space, np.array([1, 0]))
    [1, 0]
    """
    start = Conflicts(space.of_genes(genes), [genes.tolist().index(gene) for gene in required])
    return genes[_grow(start, np.arange(len(genes)), None)].tolist()
