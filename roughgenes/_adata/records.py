"""Results in `uns`: plain values and tables that survive write_h5ad, each record with a format version."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from .. import __version__

FORMAT = 1
SELECTION = "roughgenes"
EVALUATION = "roughgenes_evaluation"
DEPENDENCY = "roughgenes_dependency"
ROUGH_VIEW = "roughgenes_rough_view"
_WRITTEN_BY = {SELECTION: "select", EVALUATION: "evaluate", DEPENDENCY: "dependency", ROUGH_VIEW: "rough_view"}


def column_name(name: str, key: str | None) -> str:
    return name if key is None else f"{key}_{name}"


def check_key(key: str | None) -> None:
    if key is not None and (not isinstance(key, str) or not key or "/" in key):
        raise ValueError(f"key_added must be a name without '/', which h5ad cannot store; got {key!r}.")


def by_sample(values: np.ndarray, rows: np.ndarray, missing: Any) -> np.ndarray:
    """A column of `obs` from the values of the labelled rows."""
    result = np.full(len(rows), missing, values.dtype)
    result[rows] = values
    return result


def storable(params: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as h5ad can hold them; None is stored by leaving the setting out."""
    return {name: np.asarray(value).tolist() for name, value in params.items() if value is not None}


def target(adata: AnnData, copy: bool) -> AnnData:
    """The object to write to, once nothing can fail any more."""
    return (adata.to_memory(copy=True) if adata.isbacked else adata.copy()) if copy else adata


def store(adata: AnnData, kind: str, key: str | None, record: Mapping[str, Any]) -> None:
    adata.uns[key or kind] = {"format": FORMAT, "result": _WRITTEN_BY[kind], "version": __version__, **record}


def stored(adata: AnnData, kind: str, key: str | None) -> Mapping[str, Any]:
    record, function = adata.uns.get(key or kind), _WRITTEN_BY[kind]
    if not isinstance(record, Mapping) or record.get("result") != function:
        raise ValueError(f"There is no result of rg.tl.{function} in uns[{key or kind!r}]. Run it first.")
    if record["format"] > FORMAT:
        raise ValueError(f"uns[{key or kind!r}] was written by roughgenes {record['version']}. Upgrade to read it.")
    return record


def gene_columns(adata: AnnData, ids: Any, columns_then: Any) -> np.ndarray:
    """Where stored genes are now, or -1: `var` may have been reordered or cut since."""
    columns, ids, names = np.asarray(columns_then, int), np.asarray(ids, object), adata.var_names
    if (columns < adata.n_vars).all() and (names[columns] == ids).all():
        return columns
    unique = np.flatnonzero(~names.duplicated(keep=False))
    return np.append(unique, -1)[names[unique].get_indexer(ids)]
