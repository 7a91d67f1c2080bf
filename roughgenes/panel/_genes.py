"""The genes that a panel needs, and where they are in new data."""

import hashlib
import logging

import numpy as np
import pandas as pd

from .._anndata.symbols import gene_symbols
from .._core.checks import listing
from .._models.parts import Part

log = logging.getLogger("roughgenes")


def fingerprint(ids: pd.Index) -> str:
    return hashlib.sha256("\n".join(map(str, ids)).encode()).hexdigest()


class Gene(Part, frozen=True):
    id: str
    symbol: str | None
    column: int  # in the training data


def described(var: pd.DataFrame, columns: np.ndarray) -> list[Gene]:
    symbols = gene_symbols(var.iloc[columns])
    symbols = [None] * len(columns) if symbols is None else symbols
    return [Gene(str(var.index[column]), symbol, int(column)) for column, symbol in zip(columns, symbols, strict=True)]


def _columns(wanted: list[str | None], names: pd.Index, what: str) -> np.ndarray:
    if twice := [name for name in names[names.duplicated()].unique() if name is not None and name in wanted]:
        raise ValueError(f"The new data has several genes with the {what} {listing(twice)}. Keep one of each.")
    if twice := sorted({name for name in wanted if name is not None and wanted.count(name) > 1}):
        raise ValueError(f"The panel has several genes with the {what} {listing(twice)}, so that cannot match them.")
    place = {name: column for column, name in enumerate(names)}
    return np.array([place[name] for name in wanted])


def locate(genes: list[Gene], training_ids: str, var: pd.DataFrame, symbols: str | None) -> np.ndarray:
    """Columns of the new data: by id, or failing that by symbol. `symbols` names a column and forces the latter."""
    if symbols is None and fingerprint(var.index) == training_ids:
        return np.array([gene.column for gene in genes])
    new_symbols = gene_symbols(var, symbols)
    ways: list[tuple[list[str | None], pd.Index, str]] = []
    if symbols is None:
        ways.append(([gene.id for gene in genes], var.index, "id"))
    # On either side the ids may be the symbols.
    own_symbols: list[str | None] = [gene.symbol or gene.id for gene in genes]
    if new_symbols is not None:
        ways.append((own_symbols, pd.Index(new_symbols), "symbol"))
    if symbols is None:
        ways.append((own_symbols, var.index, "symbol"))
    absent = [np.flatnonzero(~pd.Index(wanted).isin(names)) for wanted, names, _ in ways]
    best = int(np.argmin([len(places) for places in absent]))
    wanted, names, what = ways[best]
    if len(absent[best]):
        raise ValueError(
            f"The new data lacks {len(absent[best])} of the {len(genes)} panel and reference genes, by {what}: "
            f"{listing(wanted[place] for place in absent[best])}. Name a column of symbols with symbols=, or "
            "select again with mask_var= set to the genes that both data sets have."
        )
    log.info("Genes are matched by %s.", what)
    return _columns(wanted, names, what)
