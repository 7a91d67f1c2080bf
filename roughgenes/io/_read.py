"""The one entry point: tell a file's format, read it, join its labels."""

import os
from importlib import import_module
from pathlib import Path
from typing import Literal

from anndata import AnnData

from ._arff import read_arff
from ._broad import read_gct, read_res
from ._excel import as_shown, matrix_sheet
from ._geo import read_geo
from ._labels import Labels
from ._messages import blaming, log
from ._records import Records
from ._source import opened, unpacked
from ._stores import read_h5ad, read_zarr
from ._table import Hints, read_table

_R_SUFFIXES = (".rds", ".rdata", ".rda")


def read(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    sheet: str | int | None = None,
    genes_in: Literal["rows", "columns"] | None = None,
    groupby: str | None = None,
    backed: bool = False,
) -> AnnData:
    """Read an expression matrix, with samples in the rows of the result.

    Reads delimited text, featureCounts, xlsx, GEO series matrix, GCT, RES, ARFF and h5ad, plain or gzipped,
    as well as zarr stores and R's .rds and .RData. Choices about the layout go to the `roughgenes` logger.

    Parameters
    ----------
    path
        The matrix. Its format is told from its content.
    labels
        A sample sheet (text or xlsx) or a GEO series matrix, joined by sample id; or a CLS file, joined by position.
    sheet
        Name or position (from 0) of the worksheet. By default, the only one that is mostly numbers.
    genes_in
        Whether the file has genes in `"rows"` or `"columns"`. By default this follows from the format, the labels
        file or a column of labels, and otherwise is `"rows"`.
    groupby
        Name of a row or column of labels inside the file. It settles the orientation and goes to `obs`
        even if it holds numbers.
    backed
        Leave the values of an h5ad file or zarr store on disk. Other formats are always read into memory.

    Returns
    -------
    AnnData with `X` in float32 (float64 for counts above 2**24; h5ad and zarr as stored), every column of
    `labels` and any annotation of samples in `obs`, and any annotation of genes in `var`.

    Raises
    ------
    ValueError
        If a file is damaged, ambiguous or not an expression matrix, with the place and the remedy.

    Examples
    --------
    >>> adata = rg.read("counts.csv", labels="samples.csv")  # doctest: +SKIP
    """
    if genes_in not in (None, "rows", "columns"):
        raise ValueError(f"genes_in must be 'rows', 'columns' or None, not {genes_in!r}")
    path = _existing(path, folder_too=True)
    known = None
    if labels is not None:
        labels = _existing(labels, folder_too=False)
        with blaming(labels):
            known = Labels(labels, holds_matrix=labels.samefile(path))
    with blaming(path):
        adata, read_as = _read_matrix(path, sheet, Hints(genes_in, groupby, known), backed)
        if genes_in and read_as and genes_in != read_as:
            if adata.isbacked:
                raise ValueError("cannot be transposed while backed; leave out genes_in or backed")
            adata = adata.T
    if labels is not None and known is not None:
        with blaming(labels):
            adata.obs = known.joined_to(adata.obs)
    log.info("Read %d samples and %d genes from %s", adata.n_obs, adata.n_vars, path.name)
    return adata


def _existing(name: str | os.PathLike[str], *, folder_too: bool) -> Path:
    path = Path(name).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{name}: no such file; check the name and the working folder")
    if not (path.is_file() or (folder_too and path.is_dir())):
        raise ValueError(f"{name}: is not a regular file; save the data to a file and name that")
    return path


def _read_matrix(path: Path, sheet: str | int | None, hints: Hints, backed: bool) -> tuple[AnnData, str | None]:
    """The data, and where the format has its genes; None for tables, which follow the hints themselves."""
    if path.is_dir():
        return read_zarr(path, backed), "columns"
    if path.name.lower().removesuffix(".gz").endswith(_R_SUFFIXES):
        return import_module("roughgenes._rsession.objects").read_r(path), "rows"
    with unpacked(path) as plain, opened(plain) as (kind, lines):
        if sheet is not None and kind != "workbook":
            raise ValueError(f"is not a workbook, so it has no sheet {sheet!r}; leave out sheet")
        match kind:
            case "hdf5":
                if backed and plain != path:
                    raise ValueError("cannot be opened backed while gzipped; gunzip it first")
                return read_h5ad(plain, backed), "columns"
            case "workbook":
                adata = read_table(matrix_sheet(plain, sheet), hints)
                adata.var.index = as_shown(adata.var_names)
                return adata, None
            case "table":
                return read_table(Records.from_text(lines), hints), None
            case "arff":
                return read_arff(lines, hints.groupby), "columns"
            case "cls":
                raise ValueError("is a CLS file, which holds only labels; pass it as the labels of a GCT or RES file")
        return {"geo": read_geo, "gct": read_gct, "res": read_res}[kind](lines), "rows"
