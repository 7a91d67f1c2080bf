"""Results to files, all or none of them, and then to standard output."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import pandas as pd

from ..io import write_table, write_whole
from . import printable
from ._paths import Output

#: Of an evaluation, which is too wide for a terminal.
_HEADLINES = ["balanced_accuracy", "concordance", "r2"]
_BESIDE_HEADLINE = {"method", "n_genes", "classifier", "mean_genes", "stability", "p_value", "optimistic"}
_BESIDE_HEADLINE |= {"accuracy", "auc", "hazard_ratio", "rmse", "correlation"}


@contextmanager
def all_or_none(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The options with a temporary file for each output. They get their names only if the block succeeds."""
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(write_whole(value)) if isinstance(value, Output) else value
            for name, value in options.items()
        }


def write_tables(options: Mapping[str, Any], **tables: Callable[[], pd.DataFrame]) -> None:
    """Each is worked out only if the option of its name asks for it."""
    for name, table in tables.items():
        if name in options:
            write_table(table(), options[name], index=False)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else printable(value)


def aligned(table: pd.DataFrame) -> str:
    cells = table.astype(object).map(_cell).rename(columns=printable)
    if "n_genes" in table:
        cells["n_genes"] = cells["n_genes"].mask(table["n_genes"].isna(), "auto")
    return cells.to_string(index=False) if len(table) else "(none)"


def _narrowed(table: pd.DataFrame) -> pd.DataFrame:
    for headline in table.columns.intersection(_HEADLINES):
        shown = _BESIDE_HEADLINE | {headline, f"{headline}_low", f"{headline}_high"}
        table = table.loc[:, table.columns.isin(shown)]
    return table


def save_result(result: pd.DataFrame | str, path: Any) -> None:
    if isinstance(result, str):
        path.write_text(f"{result}\n", encoding="utf-8")
    else:
        write_table(result, path, index=False)


def print_result(result: pd.DataFrame | str) -> None:
    """A table is aligned on a terminal, and CSV with every column and digit in a pipe."""
    if isinstance(result, str):
        print(*map(printable, result.split("\n")), sep="\n")
    elif sys.stdout.isatty():
        print(aligned(_narrowed(result)))
    else:
        write_table(result, sys.stdout, index=False)
