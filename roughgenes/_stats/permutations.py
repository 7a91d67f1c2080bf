"""Shuffled labels that keep the structure of subjects."""

import numpy as np


def shuffled_labels(y: np.ndarray, subjects: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Subjects with one class swap classes with each other; the others have theirs shuffled among their samples."""
    if subjects is None:
        return rng.permutation(y)
    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True)
    mixed = np.bincount(subject, y != y[first][subject]) > 0
    of_subject = y[first]
    of_subject[~mixed] = rng.permutation(of_subject[~mixed])
    within = np.empty_like(y)
    within[np.argsort(subject, kind="stable")] = y[np.lexsort((rng.random(len(y)), subject))]
    return np.where(mixed[subject], within, of_subject[subject])
