"""Digests of the samples that a panel has learned from, so that a validation on them does not pass for one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._models.parts import Part, require
from .._stats.order import best_first
from ._genes import Gene

_MOST_GENES = 8
_MOST_DIGESTS = 2000  # the lowest are kept, which is a random part of a larger training set
_COINCIDENCE = 1e-10  # if two samples are likelier than this to have the same values, their ids must agree too
_MULTIPLIER = 0x9E3779B97F4A7C15  # odd, with evenly mixed bits
_DROPPED_BITS = 14  # JSON's numbers hold the other 50 exactly


def _digests(values: np.ndarray, ids: pd.Index | None) -> np.ndarray:
    bits = (values.astype(np.float32) + np.float32(0)).view(np.uint32)  # adding 0 takes the sign off a zero
    digests = np.zeros(len(values), np.uint64)
    if ids is not None:
        digests = pd.util.hash_array(ids.astype(str).to_numpy(object), categorize=False)
    for column in bits.T:
        digests ^= column
        digests *= np.uint64(_MULTIPLIER)
        digests ^= digests >> np.uint64(32)
    return (digests >> np.uint64(_DROPPED_BITS)).astype(np.int64)


class SeenSamples(Part, frozen=True):
    genes: list[Gene]  # whose values, as given, are digested
    with_ids: bool
    digests: np.ndarray  # ascending

    def __post_init__(self) -> None:
        require(self.genes and self.digests.ndim == 1 and len(self.digests), "the digests of the samples are amiss")

    @classmethod
    def of(cls, genes: Sequence[Gene], values: np.ndarray, ids: pd.Index) -> "SeenSamples":
        """Takes the genes whose values repeat least."""
        coincidences = np.array([((np.unique_counts(own).counts / len(own)) ** 2).sum() for own in values.T])
        coincidences[np.isnan(values).any(0)] = 1
        coincidences[np.isnan(values).all(0)] = np.inf  # a bridge may lack reference genes
        best = best_first(-coincidences, min(_MOST_GENES, int(np.isfinite(coincidences).sum())))
        with_ids = bool(coincidences[best].prod() > _COINCIDENCE)
        digests = np.unique(_digests(values[:, best], ids if with_ids else None))[:_MOST_DIGESTS]
        return cls([genes[place] for place in best], with_ids, digests)

    def holds(self, values: np.ndarray, ids: pd.Index) -> np.ndarray:
        """By sample. `values` are those of `genes`."""
        return pd.Index(_digests(values, ids if self.with_ids else None)).isin(self.digests)
