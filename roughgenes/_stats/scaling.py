"""Shift and scale the columns of a dense matrix."""

import numpy as np

from .._core.compiled import kernel
from .._core.matrix import frozen
from .._core.threads import blocks, run


@kernel
def _scale(
    values: np.ndarray, rows: np.ndarray, genes: np.ndarray, origin: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(rows)):
        row = values[rows[i]]
        if len(genes) == len(row):
            for g in range(len(row)):
                out[i, g] = (row[g] - origin[g]) * factor[g]
        else:
            for g in range(len(genes)):
                out[i, g] = (row[np.uint64(genes[g])] - origin[g]) * factor[g]


def scaled(
    values: np.ndarray,
    origin: np.ndarray,
    unit: np.ndarray,
    *,
    rows: np.ndarray | None = None,
    genes: np.ndarray | None = None,
) -> np.ndarray:
    """(values - origin) / unit for these rows and ascending genes, worked in float64 and kept as float32.

    A gene whose unit is 0 becomes 0.
    """
    order = np.arange(len(values)) if rows is None else rows
    columns = np.arange(values.shape[1]) if genes is None else genes
    out = np.empty((len(order), len(columns)), np.float32)
    values, factor = frozen(np.ascontiguousarray(values)), 1 / np.where(unit > 0, unit, np.inf)
    pieces = blocks(len(out), 2**19 // max(1, len(unit)))
    run(lambda some: _scale(values, order[some], columns, origin, factor, out[some]), pieces)
    return frozen(out)
