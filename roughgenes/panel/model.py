"""What a panel computes for a sample: class, confidence, and whether to trust them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from .._core.threads import blocks
from .scale import Scale

PURE = 0.8  # a neighbourhood in which the predicted class has less than this share is mixed


class Reading(NamedTuple):
    scores: np.ndarray  # samples x classes
    distance: np.ndarray  # to the nearest class centre: root mean square over genes, in standard deviations
    slope: np.ndarray  # of the reference genes against their training values; 1 on the training scale
    missing: np.ndarray  # the larger of the shares of panel genes and of reference genes without a value


@dataclass(frozen=True)
class Classifier:
    """Linear scores on the scaled panel genes."""

    weights: np.ndarray  # classes x genes
    intercepts: np.ndarray
    means: np.ndarray  # classes x genes
    spread: np.ndarray  # by gene

    def read(self, scale: Scale, values: np.ndarray) -> Reading:
        n_genes = len(self.spread)
        genes, reference = np.split(scale.apply(values), [n_genes], axis=1)
        missing = np.isnan(genes).mean(1)
        genes = np.where(np.isnan(genes), self.means.mean(0), genes)
        # Summed row by row: a matrix product could round differently with the number of samples.
        scores = np.column_stack([(genes * weights).sum(1) for weights in self.weights]) + self.intercepts
        distance = np.sqrt(np.min([(((genes - mean) / self.spread) ** 2).mean(1) for mean in self.means], axis=0))
        slope = np.ones(len(values))
        if len(scale.levels):
            missing = np.maximum(missing, np.isnan(reference).mean(1))
            expected = scale.apply(scale.levels[None])[0]
            centred = expected - expected.mean()
            slope += (np.nan_to_num(reference - expected) * centred).sum(1) / (centred @ centred + 1e-12)
        return Reading(scores, distance, slope, missing)


@dataclass(frozen=True)
class Calibration:
    sharpness: float  # multiplies the scores
    floor: float  # the share of calls that go wrong however clear they look

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1 - self.floor) * softmax(self.sharpness * scores, axis=1) + self.floor / scores.shape[1]


@dataclass(frozen=True)
class Neighbourhood:
    """Training samples as they looked to panels that were made without them."""

    points: np.ndarray  # class probabilities, rounded
    counts: np.ndarray  # points x classes: the samples at each
    radius: float
    reach: float  # past this distance from every class centre, no training sample counts as a neighbour

    def in_boundary(self, probabilities: np.ndarray, reading: Reading) -> np.ndarray:
        predicted, shares_at = reading.scores.argmax(1), self.counts / np.maximum(self.counts.sum(0), 1)
        pieces = blocks(len(predicted), 2048)
        shares = np.concatenate(
            [(cdist(probabilities[rows], self.points) <= self.radius) @ shares_at for rows in pieces]
        )
        own = shares[np.arange(len(predicted)), predicted]
        return (
            (own == 0)
            | (own < (PURE - 1e-9) * shares.sum(1))
            | (reading.distance > self.reach)
            | (reading.missing > 0.5)
        )


@dataclass(frozen=True)
class Limits:
    """Beyond these, a sample is on another scale or of another kind than the training samples."""

    distance: float
    slope_spread: float  # among the training samples; large if the reference genes are of nearly one level

    def _off_scale(self, slope: Any, n_samples: int = 1) -> Any:
        beyond_noise = np.abs(slope - 1) > self.slope_spread * max(5 / np.sqrt(n_samples), 1.5)
        return (self.slope_spread < 0.7) & beyond_noise & ((slope < 0.4) | (slope > 2.5))

    def problems(self, reading: Reading, *, as_cohort: bool) -> dict[str, np.ndarray]:
        """The samples that each problem affects. A cohort can show a wrong scale that no single sample does."""
        dark, off_scale = reading.missing == 1, self._off_scale(reading.slope)
        if as_cohort:
            off_scale = off_scale | self._off_scale(np.median(reading.slope), len(dark))
        return {
            "all their panel genes or all their reference genes are missing or dark": dark,
            "their reference genes do not have the training pattern": off_scale,
            "their panel genes lie far outside the training range": reading.distance > self.distance,
        }
