"""Samples that lie among another class on genes that were chosen without them."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from .._core.progress import tracked
from .._core.threads import blocks, run
from .._gate import Data
from ..selectors import PanelSelector
from .splits import inner_splits

_PANEL_SIZE = 20
_NEIGHBOURS = 7


def stranger_share(data: Data, random_state: int | None) -> tuple[np.ndarray, np.ndarray]:
    """By sample: the mean share of its neighbourhood that has another class, and the commonest class there."""
    splits = inner_splits(data, 3 if len(data.y) < 1000 else 1, random_state)
    votes, selector = np.zeros((len(data.y), len(data.classes))), PanelSelector(min(_PANEL_SIZE, data.raw.n_genes))
    for split in tracked(splits, "Folds", len(splits)):
        train = data.take(split.train)
        genes, sizes = selector.choose(train).genes, np.bincount(train.y)
        if not len(genes):  # without a gene, every sample is a neighbour
            votes[split.test] += 1 / len(sizes)
            continue
        unit = train.normalized.moments.deviation[genes]
        known, new = (values / unit for values in train.classifier_input(genes, data.take(split.test)))
        find = partial(KDTree(known).query, k=range(1, min(_NEIGHBOURS, sizes.min()) + 1))
        nearest = np.vstack([found for _, found in run(find, [new[rows] for rows in blocks(len(new), 256)])])
        # A large class supplies neighbours by its size alone.
        weights = np.eye(len(sizes))[train.y[nearest]].sum(1) / np.sqrt(sizes)
        votes[split.test] += weights / weights.sum(1, keepdims=True)
    return 1 - votes[np.arange(len(votes)), data.y] / votes.sum(1), votes.argmax(1)
