"""Python values as plain R values, such that `python_value` gives them back as h5ad would."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .from_values import NA_INTEGER
from .session import call_r, evaluate, rinterface

_MANY_STRINGS = 100  # from here on, one buffer is faster than rpy2's loop


def _with(value: Any, attributes: Mapping[str, Any]) -> Any:
    for name, attribute in attributes.items():
        if name == "class":  # as a slot it would have no effect
            value.rclass = attribute
        else:
            value.do_slot_assign(name, attribute)
    return value


def _strings(values: Any) -> Any:
    ri = rinterface()
    texts: Any = [text if isinstance(text, str) else None if pd.isna(text) is True else str(text) for text in values]
    if len(texts) < _MANY_STRINGS or None in texts or (packed := "\0".join([*texts, ""])).count("\0") > len(texts):
        return ri.StrSexpVector([ri.NA_Character if text is None else text for text in texts])
    return evaluate("unpacked_strings", ri.ByteSexpVector.from_memoryview(memoryview(packed.encode())))


def _numbers(values: Any, kind: str = "Int") -> Any:
    flat = np.ascontiguousarray(values, np.float64 if kind == "Float" else np.int32).ravel()
    vector = getattr(rinterface(), f"{kind}SexpVector")
    return vector.from_memoryview(flat.data) if len(flat) else vector([])


def _vector(values: Any) -> Any:
    """From a flat NumPy or pandas array."""
    if isinstance(values, pd.Categorical):
        codes = _numbers(np.where(values.codes < 0, NA_INTEGER, values.codes.astype(np.int32) + 1))
        kinds = ["ordered", "factor"] if values.ordered else ["factor"]
        return _with(codes, {"levels": _strings(values.categories), "class": _strings(kinds)})
    if (kind := values.dtype.kind) not in "biuf":
        return _strings(values)
    numbers = values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)
    if kind == "f" or (kind != "b" and ((numbers >= 2**31) | (numbers <= NA_INTEGER)).any()):
        return _numbers(numbers, "Float")
    whole = np.nan_to_num(numbers, nan=NA_INTEGER) if numbers.dtype.kind == "f" else numbers
    return _numbers(whole, "Bool" if kind == "b" else "Int")


def _list(items: Mapping[Any, Any]) -> Any:
    return _with(rinterface().ListSexpVector(list(items.values())), {"names": _strings(map(str, items))})


def r_columns(table: pd.DataFrame | Mapping[str, pd.Series]) -> Any:
    return _list({name: _vector(column.values) for name, column in table.items()})


def _data_frame(table: pd.DataFrame) -> Any:
    attributes = {"class": _strings(["data.frame"]), "row.names": _numbers([NA_INTEGER, -len(table)])}
    if not table.index.is_unique:  # as in limma, ids that cannot be row names move to a column
        table = table.reset_index(names=table.index.name or "ID")
        attributes["ids"] = _strings(table.columns[:1])
    elif table.index.dtype.kind not in "iu":
        attributes["row.names"] = _strings(table.index)
    return _with(r_columns(table), attributes)


def r_value(value: Any) -> Any:
    """What R has no plain form for gives NULL."""
    ri = rinterface()
    if isinstance(value, ri.Sexp):
        return value
    if isinstance(value, str):
        return _strings([value])
    if isinstance(value, Mapping):
        return _list({name: r_value(item) for name, item in value.items()})
    if isinstance(value, pd.DataFrame):
        return _data_frame(value)
    if np.isscalar(value):
        return _vector(np.array([value]))
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return ri.ListSexpVector([r_value(item) for item in value])
    if not isinstance(value, list | tuple | np.ndarray | pd.Index | pd.Series | pd.api.extensions.ExtensionArray):
        return ri.NULL
    if (array := np.asarray(value)).dtype.names:
        return _data_frame(pd.DataFrame(array))
    vector = _vector(array.ravel("F"))
    if array.ndim > 1:
        return _with(vector, {"dim": _numbers(array.shape)})
    return _with(vector, {"class": _strings(["AsIs"])}) if array.shape == (1,) else vector


def _float_matrix(values: np.ndarray) -> Any:
    """Written straight into R's memory: one copy, whatever the type and the order of the values."""
    vector = evaluate("new_numbers", _numbers(values.size, "Float"))
    np.asarray(vector.memoryview()).reshape(values.shape)[...] = values
    return vector


def genes_by_samples(values: Any) -> Any:
    """An R matrix or dgCMatrix, from samples x genes."""
    shape = _numbers(values.shape[::-1])
    if not sparse.issparse(values):
        values = np.asarray(values)
        is_float = values.dtype.kind == "f" and values.size
        return _with(_float_matrix(values) if is_float else _vector(values.ravel()), {"dim": shape})
    if not (values := values.tocsr()).has_canonical_format:
        values = values.tocoo().tocsr()
    slots = _numbers(values.data, "Float"), _numbers(values.indices), _numbers(values.indptr)
    return call_r("sparse_matrix", *slots, shape)
