"""Train and test parts, with every subject on one side."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from .._core.checks import check_count, listing
from .._gate import Data

BOOTSTRAP_REPEATS = 50
SCHEMES = ("loo", "bootstrap")


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def units_of(data: Data) -> np.ndarray:
    """What is drawn or left out as a whole: the subject, or else the sample."""
    return np.arange(len(data.y)) if data.subjects is None else np.unique(data.subjects, return_inverse=True)[1]


def units_by_class(data: Data) -> np.ndarray:
    return np.bincount(np.unique(np.column_stack([data.y, units_of(data)]), axis=0)[:, 0], minlength=len(data.classes))


def _check_class_sizes(data: Data, least: int, scheme: str) -> None:
    sizes, unit = units_by_class(data), "samples" if data.subjects is None else "subjects"
    if sizes.min() < least:
        ways = ["fewer folds (cv=)"] * int(sizes.min() > 2) + ["classes= to leave it out"]
        ways += ["subject=False if samples of one subject may sit on both sides"] * (data.subjects is not None)
        raise ValueError(
            f"Class {data.classes[sizes.argmin()]!r} has {sizes.min()} {unit}, too few for {scheme}. "
            f"Use {', or '.join(ways)}."
        )


def _k_fold(data: Data, n_folds: int, seed: int) -> list[Split]:
    splitter = StratifiedKFold if data.subjects is None else StratifiedGroupKFold
    folds = splitter(n_folds, shuffle=True, random_state=seed)
    return [Split(train, test) for train, test in folds.split(data.y, data.y, data.subjects) if len(test)]


def _bootstrap(data: Data, rng: np.random.Generator) -> Split:
    """Units are drawn inside their classes, and the ones never drawn are the test part."""
    units = units_of(data)
    stratum = data.y[np.unique(units, return_index=True)[1]]
    while True:
        drawn = np.concatenate(
            [rng.choice(np.flatnonzero(stratum == c), n) for c, n in enumerate(np.bincount(stratum))]
        )
        times = np.bincount(drawn, minlength=len(stratum))[units]
        if (times == 0).any():
            return Split(np.repeat(np.arange(len(units)), times), np.flatnonzero(times == 0))


def fixed_split(column: pd.Series) -> list[Split]:
    """From a column of "train" and "test"; samples without a value take no part."""
    words = column.astype("string").str.strip().str.lower().fillna("")
    train, test = words.isin(["train", "training"]).to_numpy(), words.isin(["test", "testing"]).to_numpy()
    if not (train.any() and test.any() and (train | test | (words == "").to_numpy()).all()):
        found = listing(column.dropna().unique())
        raise ValueError(f"cv={column.name!r} must hold the values 'train' and 'test'; it holds {found}.")
    return [Split(np.flatnonzero(train), np.flatnonzero(test))]


def _given(data: Data, cv: Any) -> list[Split]:
    if hasattr(cv, "split"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")  # then the check below decides
            cv = list(cv.split(np.zeros((len(data.y), 1)), data.y, data.subjects))
    rows = np.arange(len(data.y))
    return [Split(rows[train], rows[test]) for train, test in cv]


def _check(data: Data, splits: list[Split]) -> None:
    units = units_of(data)
    for number, (train, test) in enumerate(splits, 1):
        if not len(test):
            raise ValueError(f"Split {number} has no test samples.")
        if np.isin(units[test], units[train]).any():
            what = "a sample" if data.subjects is None or np.isin(test, train).any() else "one subject's samples"
            way_out = " Use a number of folds or a group splitter, or pass subject=False." * (what != "a sample")
            raise ValueError(f"Split {number} has {what} on both sides.{way_out}")
        sizes = np.bincount(data.y[train], minlength=len(data.classes))
        if sizes.min() < 2:
            raise ValueError(
                f"Class {data.classes[sizes.argmin()]!r} is too small for these splits: training part {number} has "
                f"{sizes.min()} of its samples, and needs 2. Use other splits, or classes= to leave it out."
            )
    tested = np.bincount(data.y[np.concatenate([test for _, test in splits])], minlength=len(data.classes))
    if tested.min() == 0:
        raise ValueError(f"Class {data.classes[tested.argmin()]!r} is never tested. Leave it out with classes=.")


def make_splits(data: Data, cv: Any, n_repeats: int | None, random_state: int | None) -> list[Split]:
    """`cv` is a number of folds, one of SCHEMES, a scikit-learn splitter, or (train, test) pairs."""
    seed = int(np.random.default_rng().integers(2**31)) if random_state is None else random_state
    is_k_fold = np.isscalar(cv) and not isinstance(cv, str)
    if n_repeats is not None:
        check_count("n_repeats", n_repeats)
        if n_repeats > 1 and not (is_k_fold or cv == "bootstrap"):
            raise ValueError(f"n_repeats={n_repeats} needs a number of folds or 'bootstrap' as cv.")
    if is_k_fold:
        check_count("cv", cv, 2)
        _check_class_sizes(data, cv, f"{cv} folds")
        splits = [split for repeat in range(n_repeats or 1) for split in _k_fold(data, cv, seed + repeat)]
    elif cv == "loo":
        units = units_of(data)
        splits = [
            Split(np.flatnonzero(units != unit), np.flatnonzero(units == unit)) for unit in range(units.max() + 1)
        ]
    elif cv == "bootstrap":
        _check_class_sizes(data, 3, "the bootstrap")
        rng = np.random.default_rng(seed)
        splits = [_bootstrap(data, rng) for _ in range(n_repeats or BOOTSTRAP_REPEATS)]
    else:
        splits = _given(data, cv)
    if not splits:
        raise ValueError("cv gives no splits.")
    _check(data, splits)
    # Only a matrix in one piece can be read in any order.
    return splits if len(data.raw.parts) == 1 else [Split(np.sort(train), np.sort(test)) for train, test in splits]


def fewest_units(data: Data) -> int:
    """What a class needs so that each training part can keep two of its samples."""
    return 3 if data.subjects is None else 2


def affordable_folds(data: Data) -> int:
    """Five, or as many as the smallest class allows."""
    return int(min(5, units_by_class(data).min()))


def inner_splits(data: Data, n_repeats: int, random_state: int | None) -> list[Split]:
    _check_class_sizes(data, fewest_units(data), "cross-validation")
    return make_splits(data, affordable_folds(data), n_repeats, random_state)
