"""From columns of text to `obs` and `var`, in types that h5ad can hold."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from ._messages import listed, log
from ._numbers import MISSING

Column = tuple[str, Sequence[str] | np.ndarray]

# 0012 is an id, and so is a run of digits too long for a float.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?")


def annotation(columns: Iterable[Column], index: pd.Index, *, of_samples: bool) -> pd.DataFrame:
    """Numbers where a whole column is numbers, otherwise categories; `NA` and empty cells are missing."""
    typed: dict[str, np.ndarray | pd.Categorical] = {}
    for name, cells in columns:
        text = pd.Series([None if cell.lower() in MISSING else cell for cell in cells], dtype=object)
        if name or text.notna().any():
            typed[free_name(name, typed)] = _typed(text, name, of_samples)
    return pd.DataFrame(typed, index=index)


def free_name(name: str, taken: Iterable[str]) -> str:
    """A column name that is not taken and that h5ad accepts."""
    taken = {*taken, "_index", "."}
    free = stem = name.replace("/", "_") or "unnamed"
    count = 0
    while free in taken:
        count += 1
        free = f"{stem}.{count}"
    if name and free != name:
        log.info("Renamed the column %r to %r", name, free)
    return free


def _typed(text: pd.Series, name: str, of_samples: bool) -> np.ndarray | pd.Categorical:
    distinct = text.dropna().unique()
    if all(map(_PLAIN_NUMBER.fullmatch, distinct)):
        numbers = pd.to_numeric(text)
        if numbers.nunique() == len(distinct):  # Patients 1.1 and 1.10 are two people.
            return numbers.to_numpy()
    return pd.Categorical(_one_spelling(text, name) if of_samples else text)


def _one_spelling(text: pd.Series, name: str) -> pd.Series:
    """Give labels that differ only by case their commonest spelling; `Aa` and `aa` may be genotypes."""
    usual: dict[str, str] = {}
    respelt = {}
    counts = Counter(text.dropna())
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        key = normalize("NFKC", label).casefold() if len(label) > 2 else label
        if usual.setdefault(key, label) != label:
            respelt[label] = usual[key]
    if not respelt:
        return text
    log.info("In %r, read %s as %s", name, listed(respelt), listed(respelt.values()))
    return text.map(lambda label: respelt.get(label, label))


def as_index(names: Iterable[str], what: str) -> pd.Index:
    """Ids as written; duplicates stay apart, and only an empty id is made up."""
    written = list(names)
    index = pd.Index([name or f"unnamed_{at}" for at, name in enumerate(written, 1)], dtype=object)
    if unnamed := written.count(""):
        log.info("%d %ss have no id and are named by their position", unnamed, what)
    if index.has_duplicates:
        log.info("Repeated %s ids are kept apart: %s", what, listed(index[index.duplicated()].unique()))
    return index
