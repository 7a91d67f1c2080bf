"""A column of labels or ids as the codes 0, 1, ..., in the order of their names."""

from typing import Any

import numpy as np
import pandas as pd

MISSING_WORDS = frozenset({"", "NA", "N/A", "NaN", "nan", "<NA>"})


def level_name(value: Any) -> str:
    """1 and 1.0 are one level: a gap in a column of integers turns them all into floats."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if is_whole else str(value)


def _without_stray_spaces(names: list[str]) -> list[str]:
    """A space at either end makes no other class or patient. Of such spellings, the shortest stands for all."""
    words = [name.strip() for name in names]
    if words == names:
        return names
    shortest = {name.strip(): name for name in sorted(sorted(names), key=len, reverse=True)}
    return [shortest[word] for word in words]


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
    found = _without_stray_spaces([level_name(level) for level in levels])
    names = sorted({name for name in found if name.strip() not in MISSING_WORDS})
    code_of = {name: code for code, name in enumerate(names)}
    return np.array([*(code_of.get(name, -1) for name in found), -1])[codes], names
