"""A few hundred genes' profile in each class, which shows a sample of another kind or on another scale."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.compiled import summing_kernel
from .._data import Data
from .._stats.order import best_first
from .parts import Part, require, require_shape

MOST_REFERENCE = 100  # genes whose levels are checked
_N_MARKERS = 40
_N_DIFFERING = 100
_N_VARIABLE = 300
_N_FACTORS = 5  # of the variation inside the classes, which says nothing about a sample's kind
_N_EXCESS = 10  # a class never seen shows in the few genes that it alone expresses
# Before the logs of the two signs are taken: these keep the likest samples from spreading over a wide range.
_LEAST_EXCESS = 0.1
_LEAST_ANGLE = 0.02
_SPARSE = 0.25  # the share of zeros from which a change of scale is no shift of the logs
_OFFSET = 0.3  # of the typical spread, added to each gene's
_OWN_SPREAD_FROM = 20  # samples at which a class's own spread counts as much as the common one


class ProfileGenes(NamedTuple):
    genes: np.ndarray  # the markers first
    n_markers: int


def profile_genes(data: Data, allowed: np.ndarray, assayed: np.ndarray) -> ProfileGenes:
    """The genes that differ most between the classes, the most variable ones, and those that any assay has."""
    genes = np.flatnonzero(allowed & data.expression.measurable)
    moments = data.expression.normalized.moments
    spread = np.sqrt((moments.squares[:, genes] / moments.counts[:, None]).mean(0))
    means = moments.means[:, genes]
    effects = np.abs(means - means.mean(0)) / (spread + _OFFSET * np.median(spread) + 1e-12)
    differing = np.zeros(0, int)
    if len(means) > 1:  # the best of each class, then the second best, and so on
        differing = pd.unique(np.column_stack([best_first(one, _N_DIFFERING) for one in effects]).ravel())
    n_markers = min(len(differing), max(_N_MARKERS, 4 * len(means)))
    differing = differing[: max(_N_DIFFERING, n_markers)]
    variable = best_first(moments.deviation[genes], _N_VARIABLE)
    return ProfileGenes(pd.unique(np.concatenate([genes[differing], genes[variable], assayed])), n_markers)


@summing_kernel
def _nearest_and_residuals(
    values: np.ndarray, means: np.ndarray, spreads: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's nearest profile in the common `unit`, and its differences from it in that profile's spreads."""
    nearest = np.zeros(len(values), np.int64)
    residuals = np.empty(values.shape)
    precisions = 1 / unit
    for row in range(len(values)):
        least = np.inf
        for code in range(len(means)):
            distance = 0.0
            for gene in range(len(unit)):
                difference = (values[row, gene] - means[code, gene]) * precisions[gene]
                distance += 0.0 if np.isnan(difference) else difference * difference
            if distance < least:
                least = distance
                nearest[row] = code
        own = nearest[row]
        for gene in range(len(unit)):
            residual = (values[row, gene] - means[own, gene]) / spreads[own, gene]
            residuals[row, gene] = 0.0 if np.isnan(residual) else residual
    return nearest, residuals


class Profiles(Part, frozen=True):
    means: np.ndarray  # classes x genes, on the panel's scale
    spreads: np.ndarray  # classes x genes
    factors: np.ndarray  # factors x genes
    n_markers: int
    reference_means: np.ndarray
    reference_spreads: np.ndarray
    exp_means: np.ndarray  # classes x genes: of the unlogged values, for logs of sparse cells without reference genes

    def __post_init__(self) -> None:
        require_shape(self.means.shape, spreads=self.spreads)
        require_shape(self.reference_means.shape, reference_spreads=self.reference_spreads)
        require(self.means.ndim == 2 and (self.spreads > 0).all(), "the profiles are amiss")
        require(not self.factors.size or self.factors.shape[1:] == self.means.shape[1:], "the factors are amiss")
        require(not self.exp_means.size or self.exp_means.shape == self.means.shape, "exp_means is amiss")

    @classmethod
    def fit(
        cls, values: np.ndarray, reference: np.ndarray, groups: np.ndarray, n_markers: int, *, with_level: bool
    ) -> "Profiles":
        members = np.eye(groups.max() + 1)[groups].T
        sizes = members.sum(1, keepdims=True)
        means = members @ values / sizes
        residuals = values - means[groups]
        variances = members @ residuals**2 / sizes
        common = variances.mean(0)
        own = sizes / (sizes + _OWN_SPREAD_FROM)
        spreads = np.sqrt(own * variances + (1 - own) * common) + _OFFSET * np.sqrt(np.median(common)) + 1e-6
        residuals = (residuals / spreads.mean(0))[:: 1 + len(values) // 300]
        strengths, samples = np.linalg.eigh(residuals @ residuals.T)
        strong = np.flatnonzero(strengths > 1e-9)[::-1][: min(_N_FACTORS, len(values) // 6, values.shape[1] // 20)]
        factors = samples[:, strong].T @ residuals / np.sqrt(strengths[strong])[:, None]
        exp_means = (
            members @ _unlogged(values) / sizes if with_level and (values == 0).mean() > _SPARSE else np.zeros(0)
        )
        wobble = reference.std(0)
        wobble += _OFFSET * np.median(wobble) + 1e-6 if len(wobble) else 0
        return cls(
            means=_rounded(means),
            spreads=_rounded(spreads),
            factors=_rounded(factors),
            n_markers=n_markers,
            reference_means=_rounded(reference.mean(0)),
            reference_spreads=_rounded(wobble),
            exp_means=_rounded(exp_means),
        )

    def checks(self, values: np.ndarray, reference: np.ndarray) -> dict[str, np.ndarray]:
        """Both are on the panel's scale, with NaN for a gene that was not measured."""
        known = ~np.isnan(values)
        unit = self.spreads.mean(0)
        arrays = (np.require(one, float, ["C", "W"]) for one in (values, self.means, self.spreads, unit))
        nearest, residuals = _nearest_and_residuals(*arrays)
        checks = {"nearest": nearest}
        if reference.size:  # steady genes show a change of units most clearly
            shifts = (reference - self.reference_means) / self.reference_spreads
            checks["misfit"] = np.sqrt(np.nansum(shifts**2, 1) / np.maximum((shifts == shifts).sum(1), 1))
        elif not self.exp_means.size:  # nothing removes a sample's brightness, so it has to be as in training
            precision = known / self.spreads[nearest]
            checks["level"] = (residuals * precision).sum(1) / ((precision**2).sum(1) + 1e-300)
        if self.factors.size:
            residuals -= residuals @ self.factors.T @ self.factors
        n_excess = min(_N_EXCESS, values.shape[1])
        residuals.partition(-n_excess, axis=1)
        checks["excess"] = np.log(np.maximum(residuals[:, -n_excess:].mean(1), _LEAST_EXCESS))
        checks["angle"] = np.log(1 + _LEAST_ANGLE - self._cosine(values[:, : self.n_markers], nearest))
        if self.exp_means.size:
            expected = (self.exp_means[nearest] * known).sum(1)
            checks["level"] = np.log((np.nansum(_unlogged(values), 1) + 1e-12) / (expected + 1e-12))
        return checks

    def _cosine(self, markers: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """Between a sample and its nearest profile, as seen from the middle of all profiles."""
        means = self.means[:, : self.n_markers]
        unit = self.spreads[:, : self.n_markers].mean(0)
        known = ~np.isnan(markers)
        point = np.where(known, (markers - means.mean(0)) / unit, 0)
        profile = ((means - means.mean(0)) / unit)[nearest] * known
        return (point * profile).sum(1) / (np.linalg.norm(point, axis=1) * np.linalg.norm(profile, axis=1) + 1e-12)


def _unlogged(values: np.ndarray) -> np.ndarray:
    return np.expm1(np.clip(values, 0, 50))


def _rounded(values: np.ndarray) -> np.ndarray:
    """To five digits, which keeps the panel file small."""
    magnitude = 10.0 ** (4 - np.floor(np.log10(np.abs(values) + 1e-12)).clip(max=4))
    return np.round(values * magnitude) / magnitude
