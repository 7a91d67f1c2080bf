"""When a sample is on another scale, or of another kind, than the training samples."""

from typing import Any

import numpy as np

from .._models.parts import Part
from .._models.protocol import Reading
from .._validation.folds import HeldOut


class Limits(Part, frozen=True):
    distance: float
    slope_spread: float  # among the training samples; large if the reference genes are of nearly one level

    def _off_scale(self, slope: Any, n_samples: int = 1) -> Any:
        beyond_noise = np.abs(slope - 1) > self.slope_spread * max(5 / np.sqrt(n_samples), 1.5)
        return (self.slope_spread < 0.7) & beyond_noise & ((slope < 0.4) | (slope > 2.5))

    def problems(self, reading: Reading, *, as_cohort: bool) -> dict[str, np.ndarray]:
        """The samples that each problem affects. A cohort can show a wrong scale that no single sample does."""
        slope = reading.checks["slope"]
        off_scale = self._off_scale(slope)
        if as_cohort:
            off_scale = off_scale | self._off_scale(np.median(slope), len(slope))
        return {
            "all their panel genes or all their reference genes are missing or dark": reading.checks["missing"] == 1,
            "their reference genes do not have the training pattern": off_scale,
            "their panel genes lie far outside the training range": reading.checks["distance"] > self.distance,
        }


def fit_limits(held_out: HeldOut) -> Limits:
    """Wide enough for any real sample from another laboratory."""
    slope_spread = np.sqrt(np.mean((held_out.check("slope") - 1) ** 2))
    return Limits(max(12, 4 * float(held_out.check("distance").max())), float(slope_spread))
