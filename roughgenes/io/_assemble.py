"""From a parsed table to AnnData."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from anndata import AnnData

from ._annotation import Column, annotation, as_index
from ._grid import Grid
from ._messages import listed, log
from ._names import is_detection


def assemble(
    grid: Grid,
    id_column: int | None,
    *,
    genes_in: str,
    columns: np.ndarray | None = None,
    note_rows: Sequence[int] = (),
    about_columns: Iterable[Column] = (),
) -> AnnData:
    """Split a grid into values, ids and annotation.

    `columns` marks the columns of values. `note_rows` describe them, as does `about_columns` from outside the grid.
    """
    columns = grid.numeric if columns is None else columns
    rows = ~np.isin(np.arange(len(grid.lines)), note_rows)
    if not (rows.any() and columns.any()):
        raise ValueError("holds no columns of numbers; if it is a sample sheet, pass it as the labels of a matrix")
    genes_in_rows = genes_in == "rows"

    ids = np.array([f"row_{n + 1}" for n in range(len(rows))]) if id_column is None else grid.column_text(id_column)
    # Sample ids that repeat are patients or donors, which resampling needs to find in obs.
    also_annotation = not genes_in_rows and len(set(ids)) < len(ids)
    others = [at for at in np.flatnonzero(~columns).tolist() if at != id_column or also_annotation]
    calls = {at for at in others if genes_in_rows and is_detection(grid.header[at])}
    if calls:
        log.info("Dropped %d columns of detection calls", len(calls))
    about_rows = [(grid.header[at], grid.column_text(at)[rows]) for at in others if at not in calls]
    notes = [(ids[at], grid.row_text(at)[columns]) for at in note_rows]
    values = grid.into_matrix(rows, columns)

    row_kind, column_kind = ("gene", "sample") if genes_in_rows else ("sample", "gene")
    column_ids = as_index(np.array(grid.header, dtype=object)[columns], column_kind)
    by_row = annotation(about_rows, as_index(ids[rows].tolist(), row_kind), of_samples=not genes_in_rows)
    by_column = annotation([*about_columns, *notes], column_ids, of_samples=genes_in_rows)
    obs, var = (by_column, by_row) if genes_in_rows else (by_row, by_column)
    for kind, frame in ("Sample", obs), ("Gene", var):
        if len(frame.columns):
            log.info("%s annotation: %s", kind, listed(frame.columns, 12))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")  # Logged above.
        return AnnData(values.T if genes_in_rows else values, obs=obs, var=var)
