"""Where a gene stands among the other genes of the same sample."""

import numpy as np

from .._core.compiled import kernel
from .._core.threads import blocks, run


@kernel
def _look_up(values: np.ndarray, ordered: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    for gene in range(len(values)):
        # A binary search without branches: the number of background genes below the value.
        below = 0
        width = len(ordered)
        while width > 1:
            half = width // 2
            below += half * (ordered[below + half - 1] < values[gene])
            width -= half
        below += ordered[below] < values[gene]
        out[gene] = levels[below] if values[gene] == values[gene] else np.nan


def ranks_among(values: np.ndarray, background: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """By sample and gene: the share of the background genes that are lower, from 0 to 1.

    `levels` is each background gene's usual share, ascending. Where some are missing, the gene takes the level of the
    background gene in its place, so a platform that lacks the faint genes does not push all others down.
    """
    out = np.full(values.shape, np.nan, np.float32)

    def rank(rows: slice) -> None:
        for row in range(rows.start, rows.stop):
            known = ~np.isnan(background[row])
            if known.any():
                ordered = np.sort(background[row, known].astype(float))
                _look_up(values[row].astype(float), ordered, np.append(levels[known], 1), out[row])

    run(rank, blocks(len(values), 1 + 2**17 // (values.shape[1] + background.shape[1])))
    return out
