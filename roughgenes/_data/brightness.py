"""Brightness: a factor that all genes of a sample share. Where it follows the outcome, it must not pass for signal."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.matrix import Chunk, Matrix, as_dense, frozen, take_genes
from .._stats.moments import Moments
from .._stats.order import best_first, evenly_spaced
from .kind import FEWEST_GENES
from .strata import Contrast, contrast
from .view import View

TARGETED = 1000  # genes; among fewer, most may be markers
_FEW = 200  # genes; of more, only the brighter half is asked, which stands above the background
_MOST_GENES = 512
_TOGETHER = 0.85  # the share of the genes that moves one way
_LEANING = 0.2  # the share of all genes by which one way must lead for that to be possible
_STEADY_SHARE = 0.03  # so many genes, and at least 2, that stay where they are show that the others really moved
_STEADY_Z = 4  # standard errors between a steady gene and the common shift
_PILED = 0.25  # values were cut off if this share of the genes has one and the same lowest value


def floor_of(moments: Moments) -> float | None:
    """The value at which the data was cut off."""
    lows = moments.low[moments.span > 0]
    is_cut_off = len(lows) > 1 and (lows == lows.min()).sum() > max(1, _PILED * len(lows))
    return float(lows.min()) if is_cut_off else None


def without_brightness(values: np.ndarray, brightness: np.ndarray, floor: float | None, *, is_log: bool) -> np.ndarray:
    """`brightness` is by sample: a shift of logs, or else a factor. A value on the floor says nothing, and stays."""
    levelled = values - brightness[:, None] if is_log else values / brightness[:, None]
    return levelled if floor is None else np.maximum(np.where(values == floor, floor, levelled), floor)


def _bright(moments: Moments, genes: np.ndarray, *, is_log: bool) -> np.ndarray:
    genes = genes[(moments.span[genes] > 0) & (is_log | (moments.mean[genes] > 0))]
    return genes if len(genes) <= _FEW else genes[best_first(moments.mean[genes], len(genes) // 2)]


@dataclass(frozen=True)
class Levelling:
    """Takes each sample's brightness out: its median distance from the levels of bright genes."""

    genes: np.ndarray
    levels: np.ndarray
    floor: float | None
    is_log: bool

    @classmethod
    def fit(cls, moments: Moments, *, is_log: bool) -> "Levelling":
        genes = evenly_spaced(_bright(moments, np.arange(len(moments.low)), is_log=is_log), _MOST_GENES)
        return cls(genes, moments.mean[genes].astype(np.float32), floor_of(moments), is_log)

    def brightness(self, chunk: Chunk) -> np.ndarray:
        values = as_dense(take_genes(chunk, self.genes))
        distances = values - self.levels if self.is_log else values / self.levels
        neutral = 0 if self.is_log else 1
        median = np.ma.median(np.ma.masked_invalid(distances), axis=1).filled(neutral)
        return median if self.is_log else np.where(median > 0, median, neutral)

    def apply(self, matrix: Matrix) -> Matrix:
        def levelled(chunk: Chunk, _: slice) -> Chunk:
            return frozen(without_brightness(as_dense(chunk), self.brightness(chunk), self.floor, is_log=self.is_log))

        return matrix.in_small_chunks().apply(levelled)


class _Levels(NamedTuple):
    """Strata x genes, on a log scale."""

    means: np.ndarray
    squared_errors: np.ndarray


def _levels(moments: Moments, genes: np.ndarray, *, is_log: bool) -> _Levels:
    strata = np.flatnonzero(moments.counts)
    counts = moments.counts[strata, None]
    means = moments.means[:, genes][strata]
    squared_errors = moments.squares[:, genes][strata] / (counts * np.maximum(counts - 1, 1))
    if is_log:
        return _Levels(means, squared_errors)
    means = np.maximum(means, moments.mean[genes] / 100)
    return _Levels(np.log(means), squared_errors / means**2)


def _has_steady_genes(shifts: np.ndarray, errors: np.ndarray) -> bool:
    common = np.median(shifts)
    is_steady = (np.abs(shifts) < common / 3) & (common - shifts > _STEADY_Z * errors)
    return bool(is_steady.sum() >= max(2, _STEADY_SHARE * len(shifts)))


def _move_together(moments: Moments, *, is_log: bool) -> bool:
    """From the brightest stratum to the dimmest."""
    n_genes = len(moments.low)
    step = 1 + n_genes // _MOST_GENES
    varies = moments.span[::step] > 0
    leanings = np.sign(moments.means[:, ::step] - moments.mean[::step]).sum(1, where=varies)
    if np.abs(leanings).max() < _LEANING * np.count_nonzero(varies):  # the usual case, settled in microseconds
        return False
    genes = _bright(moments, np.arange(0, n_genes, step), is_log=is_log)
    if len(genes) < FEWEST_GENES:
        return False
    levels = _levels(moments, genes, is_log=is_log)
    ranked = np.argsort(levels.means.sum(1))
    shifts = levels.means[ranked[-1]] - levels.means[ranked[0]]
    if np.mean(shifts > 0) < min(_TOGETHER, 1 - 2 / len(genes)):  # of a few, two may be markers
        return False
    if n_genes >= TARGETED:
        return True
    errors = np.sqrt(levels.squared_errors[ranked[[0, -1]]].sum(0))
    is_clear = moments.low[genes] > moments.lowest  # a gene on the floor cannot follow
    return is_clear.sum() < FEWEST_GENES or not _has_steady_genes(shifts[is_clear], errors[is_clear])


def brightness_contrast(view: View, moments: Moments, strata: np.ndarray, *, is_log: bool) -> Contrast | None:
    """If nearly all genes follow the outcome together. `moments` are by stratum."""
    if not _move_together(moments, is_log=is_log):
        return None
    levelling = Levelling.fit(moments, is_log=is_log)
    brightness = np.concatenate(list(view.matrix.map(lambda chunk, _: levelling.brightness(chunk))))
    return contrast(brightness if is_log else np.log(brightness), strata)
