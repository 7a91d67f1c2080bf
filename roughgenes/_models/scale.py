"""Put a panel's genes on a log-like scale, each sample by its own values alone."""

import numpy as np

from .._data.kind import Kind
from .._data.normalization import log_like
from .parts import Part, require


def trimmed_mean(values: np.ndarray, trim: float) -> np.ndarray:
    """Of each row's known values."""
    ordered = np.sort(values, axis=1)
    n_known = (~np.isnan(values)).sum(1, keepdims=True)
    n_cut = (trim * n_known).astype(int)
    place = np.arange(values.shape[1])
    inside = (place >= n_cut) & (place < n_known - n_cut)
    with np.errstate(invalid="ignore"):
        return ordered.sum(1, where=inside) / inside.sum(1)


class ReferenceScale(Part, frozen=True, tag_field="method", tag="reference genes"):
    """Removes a sample's brightness or depth, as its reference genes show it."""

    kind: Kind
    unit: float  # of arcsinh, for intensities
    levels: np.ndarray  # the reference genes' typical values; without any, brightness and depth stay
    trim: float = 0.0  # the share of the reference genes that is ignored at each end
    pooled: bool = False  # the ratio of the sums, not the mean ratio: for counts with many zeros
    floor: float | None = None  # the value at which the training data was cut off; it says nothing about brightness

    def __post_init__(self) -> None:
        require(self.unit > 0 and 0 <= self.trim < 0.5 and self.levels.ndim == 1, "the scale is amiss")
        require(self.kind == "log" or (self.levels > 0).all(), "levels should be positive")

    def brightness(self, reference: np.ndarray) -> np.ndarray:
        """By sample: a shift of log values, or else a factor. NaN if the reference genes are missing or dark."""
        if not len(self.levels):
            return np.full(len(reference), 0.0 if self.kind == "log" else 1.0)
        if self.kind == "log":
            return trimmed_mean(reference - self.levels, self.trim)
        if self.pooled:
            expected = np.where(np.isnan(reference), 0, self.levels).sum(1)
            factor = np.nansum(reference, 1, float) / np.where(expected > 0, expected, np.nan)
        else:
            factor = trimmed_mean(reference / self.levels, self.trim)
        return np.where(factor > 0, factor, np.nan)

    def apply(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """`values` without the brightness that the same samples' `reference` genes show, on a log-like scale."""
        brightness = self.brightness(reference)[:, None]
        scaled = values - brightness if self.kind == "log" else values / brightness
        if self.floor is not None:
            scaled = np.maximum(np.where(values == self.floor, self.floor, scaled), self.floor)
        if self.kind != "log":
            scaled /= self.unit
            log_like(scaled, self.kind)
        return scaled

    def slope(self, reference: np.ndarray) -> np.ndarray:
        """By sample: of its reference genes against their training levels. It is 1 on the training scale."""
        if not len(self.levels):
            return np.ones(len(reference))
        expected = self.apply(self.levels[None], self.levels[None])[0]
        centred = expected - expected.mean()
        excess = np.nan_to_num(self.apply(reference, reference) - expected)
        return 1 + (excess * centred).sum(1) / (centred @ centred + 1e-12)
