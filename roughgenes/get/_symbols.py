"""Gene symbols beside gene ids."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.symbols import gene_symbols


def add_symbols(table: pd.DataFrame, adata: AnnData, columns: np.ndarray, at: int, name: str = "symbol") -> None:
    """`columns` are the genes' places in `var`, or -1."""
    if (symbols := gene_symbols(adata.var)) is not None:
        table.insert(at, name, np.where(columns >= 0, symbols.to_numpy(object)[columns], None))
