"""Plain R values as Python values. Numbers are views of R's memory, valid while the R value lives."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .session import evaluate

NA_INTEGER = -(2**31)  # also R's logical NA
_NULL, _LOGICAL, _INTEGER, _DOUBLE, _STRING, _LIST = 0, 10, 13, 14, 16, 19  # R's SEXPTYPE
_DTYPES = {_LOGICAL: np.int32, _INTEGER: np.int32, _DOUBLE: np.float64}


def _numbers(vector: Any) -> np.ndarray:
    """Flat and read-only."""
    if not len(vector):
        return np.zeros(0, _DTYPES[vector.typeof])
    values = np.asarray(vector.memoryview()).ravel("K")
    values.flags.writeable = False
    return values


def strings(vector: Any) -> np.ndarray:
    packed = evaluate("packed_strings", vector)
    text = _numbers(packed).tobytes().decode(errors="replace")
    values = np.array(text.split("\0")[: len(vector)], object)
    if "\x01" in text:
        values[values == "\x01"] = None
    return values


def _attributes(value: Any) -> dict[str, Any]:
    return {name: value.do_slot(name) for name in value.list_attrs()}


def _vector(vector: Any, attributes: dict[str, Any]) -> Any:
    if vector.typeof == _STRING:
        return strings(vector)
    values = _numbers(vector)
    if vector.typeof not in (_LOGICAL, _INTEGER):
        return np.where(values == values, values, np.nan)  # R's NA is a NaN that makes NumPy warn
    missing = values == NA_INTEGER
    if "levels" in attributes:
        levels = pd.Series(strings(attributes["levels"]))  # addNA() makes a level of NA
        codes = np.append(levels.notna().cumsum().where(levels.notna(), 0), 0)[np.where(missing, 0, values) - 1] - 1
        return pd.Categorical.from_codes(codes, levels.dropna(), "ordered" in attributes["class"])
    if vector.typeof == _LOGICAL:
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    return pd.arrays.IntegerArray(values.astype(int), missing) if missing.any() else values.astype(int)


def _column(vector: Any) -> Any:
    values = _vector(vector, _attributes(vector))
    return pd.Categorical(values) if values.dtype == object and None in values else values  # as h5ad stores gaps


def table(columns: Any, index: pd.Index | None) -> pd.DataFrame:
    names: Any = strings(columns.names) if len(columns) else []
    return pd.DataFrame(dict(zip(names, map(_column, columns), strict=True)), index, copy=False)


def _data_frame(frame: Any, attributes: dict[str, Any]) -> pd.DataFrame:
    rows = attributes["row.names"]
    result = table(frame, pd.Index(strings(rows)) if rows.typeof == _STRING else None)
    return result.set_index(attributes["ids"][0]).rename_axis(None) if "ids" in attributes else result


def python_value(value: Any) -> Any:
    """A named list gives a dict, and a vector of one a scalar unless it is marked with I()."""
    if value.typeof == _NULL:
        return None
    if value.typeof not in (*_DTYPES, _STRING, _LIST):
        raise TypeError(f"Expected a vector, list or data.frame; got an R {value.rclass[0]}.")
    attributes = _attributes(value)
    if value.typeof == _LIST:
        if "row.names" in attributes:
            return _data_frame(value, attributes)
        items = [python_value(item) for item in value]
        return dict(zip(strings(attributes["names"]), items, strict=True)) if "names" in attributes else items
    values = _vector(value, attributes)
    if "dim" in attributes:
        return np.asarray(values).reshape(tuple(attributes["dim"]), order="F")
    return values.tolist()[0] if len(values) == 1 and "AsIs" not in attributes.get("class", ()) else values


def samples_by_genes(matrix: Any, shape: tuple[int, int]) -> Any:
    """R stores genes x samples by column, which is samples x genes by row: nothing needs to move."""
    if matrix.typeof not in _DTYPES:
        return sparse.csr_matrix(tuple(_numbers(matrix.do_slot(slot)) for slot in "xip"), shape)
    values = _numbers(matrix).reshape(shape)
    if values.dtype.kind == "i" and values.min(initial=0) == NA_INTEGER:
        return np.where(values == NA_INTEGER, np.nan, values)
    return values
