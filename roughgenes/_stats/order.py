"""Orders that do not depend on rounding or on the order of the input."""

import numpy as np


def comparable(scores: np.ndarray) -> np.ndarray:
    """Drop the last digits, which vary with the order of a sum, so that equal scores compare equal."""
    return scores.astype(np.float32)


def best_first(scores: np.ndarray, most: int | None = None) -> np.ndarray:
    """Positions by falling score; equal scores keep their order."""
    keys = -comparable(scores)
    if most is None or not 0 < most < len(keys):
        return np.argsort(keys, kind="stable")[:most]
    top = np.flatnonzero(keys <= np.partition(keys, most - 1)[most - 1])
    return top[np.argsort(keys[top], kind="stable")[:most]]


def evenly_spaced(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).astype(int)]


def canonical_samples(values: np.ndarray) -> np.ndarray:
    """An order of the rows that follows from their values alone, for steps that draw or iterate by position."""
    probe = values[:, evenly_spaced(np.arange(values.shape[1]), 64)].astype(np.float32)
    return np.argsort((probe * np.sin(np.arange(1, probe.shape[1] + 1))).sum(1), kind="stable")


def by_first_appearance(codes: np.ndarray) -> np.ndarray:
    """The codes renumbered as they first appear, which forgets how they were named."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
