"""Class labels as the codes 0, 1, ..., in the order of their names."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.checks import listing

MISSING_WORDS = frozenset({"", "NA", "N/A", "NaN", "nan", "<NA>"})
_MOST_NUMERIC_CLASSES = 50
log = logging.getLogger("roughgenes")


class Labels(NamedTuple):
    kept: np.ndarray  # by sample: has a label, and one of the wanted classes
    y: np.ndarray  # by kept sample
    classes: list[str]


def level_name(value: Any) -> str:
    """1 and 1.0 are one class: a gap in a column of integers turns them all into floats."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if is_whole else str(value)


def factorize(values: Any) -> tuple[np.ndarray, list[str]]:
    """Codes (-1 where missing) and the sorted names of the levels in use."""
    values = getattr(values, "array", values)
    if not isinstance(values, pd.api.extensions.ExtensionArray) or isinstance(values, pd.arrays.NumpyExtensionArray):
        values = np.asarray(values, object if isinstance(values, list | tuple) else None)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise ValueError(f"Expected one value for each sample; got an array of shape {values.shape}.")
    codes, levels = pd.factorize(values)
    found = [level_name(level) for level in levels]
    names = sorted({name for name in found if name.strip() not in MISSING_WORDS})
    code_of = {name: code for code, name in enumerate(names)}
    return np.array([*(code_of.get(name, -1) for name in found), -1])[codes], names


def _check_not_continuous(values: Any, names: list[str], sizes: np.ndarray, column: str) -> None:
    many = len(names) > _MOST_NUMERIC_CLASSES or (len(names) > 4 and (sizes == 1).sum() > len(names) / 4)
    if many and pd.api.types.is_numeric_dtype(getattr(values, "dtype", None) or np.asarray(values).dtype):
        raise ValueError(
            f"{column} looks continuous: {len(names)} different numbers in {sizes.sum()} samples. "
            "Cut it into classes, make it categorical, or name the values to compare with classes=."
        )


def encode_labels(values: Any, column: str = "y", classes: Sequence[Any] | None = None) -> Labels:
    codes, names = factorize(values)
    if n_missing := int((codes < 0).sum()):
        log.info("%d samples have no label in %s and are left out.", n_missing, column)
    if classes is not None:
        wanted = sorted({level_name(name) for name in np.atleast_1d(np.asarray(classes, object))})
        if unknown := [name for name in wanted if name not in names]:
            raise ValueError(f"classes= names {listing(unknown)}, but {column} has only {listing(names)}.")
        codes = np.array([*(wanted.index(name) if name in wanted else -1 for name in names), -1])[codes]
        names = wanted
    kept = codes >= 0
    sizes = np.bincount(codes[kept], minlength=len(names))
    if classes is None:
        _check_not_continuous(values, names, sizes, column)
    if len(names) < 2:
        found = f"only one class, {names[0]!r}" if names else "no labels"
        raise ValueError(f"{column} has {found}. Use another column, or name two or more with classes=.")
    if lonely := [name for name, size in zip(names, sizes, strict=True) if size < 2]:
        raise ValueError(
            f"In {column}, class {listing(lonely)} has only 1 sample, and a class needs two. "
            "Name the classes to compare with classes=."
        )
    return Labels(kept, codes[kept], names)
