"""Go back from a stored selection to its data and its selector."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

from .._core.checks import listing
from .._gate import Data
from ..selectors import Selector, by_name
from .inputs import read_data
from .records import SELECTION, gene_columns, storable, stored


class Selection(NamedTuple):
    record: Mapping[str, Any]
    data: Data
    selector: Selector
    genes: np.ndarray


def selection_inputs(adata: AnnData, key: str | None) -> dict[str, Any]:
    """The arguments with which `select` read the object."""
    record = stored(adata, SELECTION, key)
    names = ("candidates", "classes", "covariates", "layer", "normalize", "subject")
    inputs = {name: record["params"].get(name) for name in names}
    if "mask" not in record:
        return {**inputs, "mask_var": None}
    columns = gene_columns(adata, record["mask"]["ids"], record["mask"]["columns"])
    return {**inputs, "mask_var": columns[columns >= 0]}


def stored_selector(record: Mapping[str, Any]) -> Selector:
    params = storable(record["params"])  # h5ad gives lists and numbers back as NumPy's
    shared = {name: params.get(name) for name in ("n_genes", "include", "exclude", "random_state")}
    return by_name(params["method"], **shared, **storable(record["method_params"]))


def reopen(adata: AnnData, key: str | None) -> Selection:
    record = stored(adata, SELECTION, key)
    genes = gene_columns(adata, record["panel"].index, record["panel"]["column"])
    if not len(genes):
        raise ValueError(f"The panel is empty: {record['stop_reason']}.")
    if (genes < 0).any():
        lost = listing(record["panel"].index[genes < 0])
        raise ValueError(f"Panel genes {lost} are no longer in the object, or not just once. Run rg.tl.select again.")
    data, _ = read_data(adata, record["params"]["groupby"], **selection_inputs(adata, key))
    return Selection(record, data, stored_selector(record), genes)
