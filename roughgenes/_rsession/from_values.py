"""Plain R values as Python values. Matrices are views of R's memory, valid while the R value lives."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .session import evaluate, rinterface

NA_INTEGER = -(2**31)  # also R's logical NA


def _numbers(vector: Any) -> np.ndarray:
    """Flat and read-only."""
    if not len(vector):
        return np.zeros(0, float if isinstance(vector, rinterface().FloatSexpVector) else np.int32)
    values = np.asarray(vector.memoryview()).ravel("K")
    values.flags.writeable = False
    return values


def _unpacked(packed: Any) -> np.ndarray:
    """From `packed_strings` of session.R."""
    text = _numbers(packed).tobytes().decode(errors="replace")
    values = np.array(text.split("\0")[:-1], object)
    if "\x01" in text:
        values[values == "\x01"] = None
    return values


def strings(vector: Any) -> np.ndarray:
    return _unpacked(evaluate("packed_strings", vector))


class _Node(NamedTuple):
    type: str  # as R's typeof() names it
    content: Any  # an array, or a list of nodes
    attributes: dict[str, "_Node"]

    def attribute(self, name: str) -> Any:
        return self.attributes[name].content if name in self.attributes else ()


class _Queue:
    def __init__(self, values: np.ndarray) -> None:
        self._rest = values

    def take(self, n: int) -> np.ndarray:
        taken = self._rest[:n]
        self._rest = self._rest[n:]
        return taken


class _Reader:
    """Of what `flattened` in session.R gives."""

    def __init__(self, value: Any) -> None:
        types, lengths, n_attributes, attribute_names, integers, doubles, texts = evaluate("flattened", value)
        self._nodes = zip(_unpacked(types), _numbers(lengths).tolist(), _numbers(n_attributes).tolist(), strict=True)
        self._attribute_names = _Queue(_unpacked(attribute_names))
        whole = _Queue(_numbers(integers).copy())
        self._queues = {"logical": whole, "integer": whole}
        self._queues |= {"double": _Queue(_numbers(doubles).copy()), "character": _Queue(_unpacked(texts))}

    def node(self) -> _Node:
        kind, length, n_attributes = next(self._nodes)
        if kind not in (*self._queues, "list", "NULL"):
            raise TypeError(f"Expected a vector, list or data.frame; got an R value of type {kind}.")
        values = self._queues[kind].take(length) if kind in self._queues else None
        attributes = {name: self.node() for name in self._attribute_names.take(n_attributes)}
        return _Node(kind, [self.node() for _ in range(length)] if values is None else values, attributes)


def _factor(node: _Node) -> pd.Categorical:
    levels = node.attribute("levels")
    is_level = pd.notna(levels)  # addNA() makes a level of NA
    code_of = np.array([-1, *np.where(is_level, is_level.cumsum() - 1, -1)])
    codes = code_of[np.where(node.content == NA_INTEGER, 0, node.content)]
    return pd.Categorical.from_codes(codes, levels[is_level], "ordered" in node.attribute("class"))


def _vector(node: _Node) -> Any:
    values = node.content
    if node.type == "character":
        return values
    if node.type == "double":
        return np.where(values == values, values, np.nan)  # R's NA is a NaN that makes NumPy warn
    if "levels" in node.attributes:
        return _factor(node)
    missing = values == NA_INTEGER
    if node.type == "logical":
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    return pd.arrays.IntegerArray(values.astype(int), missing) if missing.any() else values.astype(int)


def _column(node: _Node) -> Any:
    values = _vector(node)
    return pd.Categorical(values) if values.dtype == object and None in values else values  # as h5ad stores gaps


def _table(columns: _Node, index: pd.Index | None) -> pd.DataFrame:
    by_name = zip(columns.attribute("names"), map(_column, columns.content), strict=True)
    return pd.DataFrame(dict(by_name), index, copy=False)


def table(columns: Any, index: pd.Index) -> pd.DataFrame:
    """From a named list of plain vectors."""
    return _table(_Reader(columns).node(), index)


def _data_frame(frame: _Node) -> pd.DataFrame:
    rows = frame.attributes["row.names"]
    result = _table(frame, pd.Index(rows.content) if rows.type == "character" else None)
    return result.set_index(frame.attribute("ids")[0]).rename_axis(None) if "ids" in frame.attributes else result


def _value(node: _Node) -> Any:
    if node.type == "NULL":
        return None
    if node.type == "list":
        if "row.names" in node.attributes:
            return _data_frame(node)
        items = [_value(item) for item in node.content]
        return dict(zip(node.attribute("names"), items, strict=True)) if "names" in node.attributes else items
    values = _vector(node)
    if "dim" in node.attributes:
        return np.asarray(values).reshape(node.attribute("dim"), order="F")
    return values.tolist()[0] if len(values) == 1 and "AsIs" not in node.attribute("class") else values


def python_value(value: Any) -> Any:
    """A named list gives a dict, and a vector of one a scalar unless it is marked with I()."""
    return _value(_Reader(value).node())


def samples_by_genes(matrix: Any, shape: tuple[int, int]) -> Any:
    """R stores genes x samples by column, which is samples x genes by row: nothing needs to move."""
    if isinstance(matrix, rinterface().SexpS4):
        return sparse.csr_matrix(tuple(_numbers(matrix.do_slot(slot)) for slot in "xip"), shape)
    values = _numbers(matrix).reshape(shape)
    if values.dtype.kind == "i" and values.min(initial=0) == NA_INTEGER:
        return np.where(values == NA_INTEGER, np.nan, values)
    return values
