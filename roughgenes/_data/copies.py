"""Find samples that are in the matrix twice, perhaps rounded differently."""

import numpy as np

from .._core.compiled import kernel
from .._stats.order import best_first, evenly_spaced
from .view import View

_FEWEST_GENES = 10  # with a value above the lowest; on fewer, different samples can agree by chance
_COMPARED_GENES = 64
_SAMPLED_GENES = 1024  # the compared genes are the brightest of these, so that sparse cells have values on them
# Copies differ by less than both of these shares, root mean square. An offset or an outlier fools either alone.
_OF_SPREAD = 0.05
_OF_VALUE = 0.01
_NEIGHBOURS = 16  # compared in the order of a projection, where copies stand side by side


@kernel
def _find_earlier_copies(values: np.ndarray, order: np.ndarray, copy_of: np.ndarray) -> None:
    for place in range(1, len(order)):
        sample = values[order[place]]
        limit = np.minimum(_OF_SPREAD**2, (_OF_VALUE * sample) ** 2).sum()
        for other in order[max(0, place - _NEIGHBOURS) : place]:
            distance = 0.0
            for gene in range(len(sample)):
                distance += (sample[gene] - values[other, gene]) ** 2
                if distance > limit:
                    break
            if distance <= limit:
                copy_of[order[place]] = other


def find_copies(view: View) -> np.ndarray:
    """Pairs of samples, one in each row, that are equal but for rounding."""
    moments = view.moments
    genes = evenly_spaced(np.flatnonzero(moments.span > 0), _SAMPLED_GENES)
    genes = np.sort(genes[best_first(moments.mean[genes], _COMPARED_GENES)])
    values = view.matrix.columns(genes)
    telling = np.flatnonzero((values > moments.low[genes]).sum(1) >= _FEWEST_GENES)
    values = values[telling]
    values /= moments.deviation[genes]
    order = np.argsort(np.einsum("ig,g->i", values, np.sin(np.arange(1, len(genes) + 1))))
    copy_of = np.full(len(values), -1)
    _find_earlier_copies(values, order, copy_of)
    copies = np.flatnonzero(copy_of >= 0)
    return telling[np.column_stack([copies, copy_of[copies]])]
