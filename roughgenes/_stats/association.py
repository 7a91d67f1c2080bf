"""How genes correlate with one number by sample, alone and as a panel.

docs/outcomes.md has the formulas and the reasons for the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from .._core.checks import check_size
from .._core.compiled import kernel
from .._core.matrix import Chunk, Matrix, as_dense, take_genes
from .._core.threads import blocks, gene_blocks, run
from .moments import Moments
from .order import best_first
from .separation import MOST_CORRELATION, within_class_correlations
from .strata import centred

_OFFSET = 0.15  # the share of the typical standard deviation that is added to each
_LEAST_UNEXPLAINED = 1e-8  # of a gene's variance; less is rounding
_FURTHEST = 2.5  # standard deviations, at which the target is cut off
_POOL = 200
_N_STRONGEST = 5  # genes whose correlations show the strength of the signal
_RIDGE = 0.1  # of the smoothing model, at a strength of 1
_STRONG = 2  # below this strength, nothing beyond chance hides behind the best genes
_MOST_ROUNDS = 3  # of looking for such genes
_MOST_HIDDEN = 50  # that one round adds to the pool
_NEAR_COPY_POWER = 15  # halves a correlation of 0.95; an odd power keeps the matrix positive definite


@kernel
def _add_products(values: np.ndarray, weights: np.ndarray, start: int, mean: np.ndarray, out: np.ndarray) -> None:
    stop = start + len(out)
    for i in range(len(values)):
        row = values[i, start:stop]
        weight = weights[i]
        for g in range(len(out)):
            out[g] += weight * (row[g] - mean[g])


def deviations(moments: Moments) -> np.ndarray:
    """By gene: the standard deviation inside the groups; 0 where there is only rounding."""
    return np.sqrt(moments.within / (moments.counts.sum() - 1)) * (moments.within > 1e-12 * moments.span**2)


def correlations(matrix: Matrix, moments: Moments, target: np.ndarray) -> np.ndarray:
    """Pearson's inside the groups of the moments, of each gene with a target whose mean is 0 in each group."""
    mean = moments.mean

    def products(chunk: Chunk, rows: slice) -> np.ndarray:
        if sparse.issparse(chunk):
            return target[rows] @ chunk - target[rows].sum() * mean
        out = np.zeros(len(mean))
        pieces = gene_blocks(len(out), len(chunk)) if len(chunk) < 1024 else blocks(len(out), 2048)
        run(lambda genes: _add_products(chunk, target[rows], genes.start, mean[genes], out[genes]), pieces)
        return out

    norms = deviations(moments) * np.sqrt((len(target) - 1) * (target @ target))
    total: Any = sum(matrix.map(products))
    return np.clip(total / np.where((norms > 0) & (moments.span > 0), norms, np.inf), -1, 1)


def unexplained(correlation: np.ndarray) -> np.ndarray:
    """The standard deviation that a line leaves of a standardised gene."""
    return np.sqrt(np.maximum(1 - correlation**2, _LEAST_UNEXPLAINED))


def signal_to_noise(correlation: np.ndarray) -> np.ndarray:
    """What the target explains of a gene over what it leaves. For two equal classes this is the usual SNR."""
    return np.abs(correlation) / unexplained(correlation)


@dataclass(frozen=True)
class Association:
    """Of the candidate genes with a target. Everything by gene is by place among the candidates."""

    matrix: Matrix
    groups: np.ndarray  # by sample: genes are compared with the target inside these
    moments: Moments  # of the groups
    target: np.ndarray
    candidates: np.ndarray
    n_units: int  # independent samples

    def winsorised(self) -> Self:
        """One far value would otherwise choose the genes that happen to be far in the same sample."""
        limit = _FURTHEST * self.target.std()
        return replace(self, target=centred(np.clip(self.target, -limit, limit), self.groups))

    def _correlations_with(self, target: np.ndarray) -> np.ndarray:
        return correlations(self.matrix, self.moments, target)[self.candidates]

    @cached_property
    def correlations(self) -> np.ndarray:
        return self._correlations_with(self.target)

    @cached_property
    def _deviations(self) -> np.ndarray:
        return deviations(self.moments)[self.candidates]

    @cached_property
    def damping(self) -> np.ndarray:
        """Below 1 for genes that vary less than the typical one, whose correlations repeat less well."""
        return (1 + _OFFSET) * self._deviations / (self._deviations + _OFFSET * np.median(self._deviations) + 1e-300)

    @cached_property
    def _chance(self) -> float:
        """About the largest squared signal-to-noise ratio that so many genes of noise would reach."""
        return 2 * np.log(max(2, len(self.candidates))) / self.n_units

    @cached_property
    def strength(self) -> float:
        """The best genes' squared signal-to-noise ratio, as a multiple of what chance gives."""
        strongest = self.correlations[best_first(np.abs(self.correlations), _N_STRONGEST)]
        return max(float(signal_to_noise(np.sqrt(np.mean(strongest**2))) ** 2 / self._chance), 1e-3)

    def between(self, places: np.ndarray) -> np.ndarray:
        return within_class_correlations(self.matrix, self.groups, self.moments, self.candidates[places])

    def smoothing_weights(self, places: np.ndarray, between: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Of a ridge model on these standardised genes, in which a gene is held back less the better its evidence."""
        prior = evidence**4 + 1e-24
        penalties = (_RIDGE / self.strength**2 + 1e-6) * prior.sum() / prior
        return linalg.cho_solve(linalg.cho_factor(between + np.diag(penalties)), self.correlations[places])

    def with_what_is_left(self, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each gene's correlation with what this model leaves of the target; 0 where chance could give as much."""
        genes = self.candidates[places]
        slopes = weights * self.target.std(ddof=1) / (self._deviations[places] + 1e-300)
        fitted = np.concatenate(list(self.matrix.map(lambda chunk, _: as_dense(take_genes(chunk, genes)) @ slopes)))
        left = self._correlations_with(self.target - centred(fitted, self.groups))
        return np.where(left**2 > self._chance, left, 0)


class Pool:
    """The genes from which a panel is grown. A panel is a list of places in the pool."""

    def __init__(self, association: Association, needed: np.ndarray, size: int) -> None:
        """It holds the `needed` genes, and enough of the best candidates for a panel of this size."""
        n_best = min(max(_POOL, 2 * size), len(association.candidates))
        check_size(f"A panel of {size:,} genes", n_bytes=40 * n_best**2, operations=size**3 * n_best)
        evidence = np.abs(association.correlations) * association.damping
        places = np.union1d(best_first(evidence, n_best), np.searchsorted(association.candidates, needed))
        for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
            between = association.between(places)
            weights = association.smoothing_weights(places, between, evidence[places])
            if not rounds_left or association.strength < _STRONG:
                break
            # One large module can fill the pool, and hide a weaker signal of its own.
            left = np.abs(association.with_what_is_left(places, weights)) * association.damping
            left[places] = 0
            if not len(hidden := best_first(left, _MOST_HIDDEN)[: np.count_nonzero(left)]):
                break
            evidence = np.maximum(evidence, left)
            places = np.union1d(places, hidden)

        own = association.correlations[places]
        noise = unexplained(own)
        smoothed = between @ weights
        smoothed *= np.linalg.norm(own) / (np.linalg.norm(smoothed) + 1e-300)
        self.genes = association.candidates[places]
        self._strength = association.strength
        self._effects = smoothed * association.damping[places] / noise
        self._correlations = np.clip((between - np.outer(own, own)) / np.outer(noise, noise), -1, 1)  # given the target

    def gains(self, panel: Sequence[int]) -> np.ndarray:
        """What each further gene would add to the panel's squared signal-to-noise ratio."""
        r = self._correlations[list(panel)]
        # Under a weak signal, what a gene seems to add to the others is mostly noise; but near copies add nothing.
        trust = min(self._strength / (self._strength + max(1, len(panel))), MOST_CORRELATION)
        believed = trust * r + (1 - trust) * MOST_CORRELATION * r**_NEAR_COPY_POWER
        inner = believed[:, list(panel)]
        np.fill_diagonal(inner, 1)
        slopes = np.linalg.solve(inner, believed)
        novel = np.maximum(1 - (slopes * believed).sum(0), 1e-6)
        return (self._effects - self._effects[list(panel)] @ slopes) ** 2 / novel
