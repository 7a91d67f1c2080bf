"""Subjects: the patients, donors or specimens whose samples must stay together in any resampling."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .levels import factorize


def encode_subjects(values: Any) -> np.ndarray:
    """Codes 0, 1, ...; a sample without a subject is a subject of its own."""
    codes, names = factorize(values)
    unnamed = codes < 0
    codes[unnamed] = len(names) + np.arange(unnamed.sum())
    return codes


def linked(subjects: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The subjects, merged where a pair of samples (a row of `pairs`) belongs to two of them."""
    n_subjects = subjects.max() + 1
    links = sparse.coo_array((np.ones(len(pairs)), tuple(subjects[pairs].T)), (n_subjects, n_subjects))
    return connected_components(links, directed=False)[1][subjects]
