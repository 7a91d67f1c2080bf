"""Output files that are written whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def write_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Write a file whole or not at all.

    Parameters
    ----------
    path
        The file. It is replaced only if the ``with`` block succeeds.

    Returns
    -------
    A context manager that gives the temporary path to write to. Its name ends like the final one, for writers that
    choose a format by suffix.

    Examples
    --------
    >>> import roughgenes as rg
    >>> with rg.io.write_whole("golub.h5ad") as temporary:
    ...     rg.datasets.golub().write_h5ad(temporary)
    """
    if Path(path).is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder; give a file name")
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or /dev/null must be written to, never replaced.
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist; create it first")
    temporary = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-100:]}")
    try:
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_table(frame: pd.DataFrame, path_or_stream: str | os.PathLike[str] | IO[str], *, index: bool = True) -> None:
    """Write a table that is safe to open in a spreadsheet.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers are untouched.

    Parameters
    ----------
    frame
        The table.
    path_or_stream
        A file, written whole or not at all, or an open text stream. It gets CSV, or tabs if the name ends in .tsv,
        .tab or .txt (before an optional .gz).
    index
        Write the row names too.

    Returns
    -------
    None.

    Examples
    --------
    >>> import roughgenes as rg
    >>> rg.io.write_table(rg.datasets.golub().obs, "samples.tsv")
    """
    safe = frame.rename(index=_as_inert, columns=_as_inert).rename_axis(index=_as_inert, columns=_as_inert)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_inert))
    if not isinstance(path_or_stream, str | os.PathLike):
        safe.to_csv(path_or_stream, index=index, lineterminator="\n")
        return
    tabs = os.fspath(path_or_stream).lower().removesuffix(".gz").endswith((".tsv", ".tab", ".txt"))
    with write_whole(path_or_stream) as temporary:
        safe.to_csv(temporary, sep="\t" if tabs else ",", index=index, lineterminator="\n")


def _as_inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # An unquoted carriage return would start a new row, and with it a new cell.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if len(cell) > 1 and cell.lstrip(" ").startswith(_FORMULA_STARTS) else text
