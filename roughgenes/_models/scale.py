"""Put a panel's genes on a log-like scale, each sample by its own values alone."""

import numpy as np

from .._core.compiled import kernel
from .._data.brightness import without_brightness
from .._data.coding import Coding
from .._data.kind import Kind
from .._data.normalization import log_like
from .parts import Part, require


@kernel
def _middle_means(ordered: np.ndarray, trim: float) -> np.ndarray:
    means = np.empty(len(ordered))
    for row in range(len(ordered)):
        n_known = ordered.shape[1]
        while n_known and np.isnan(ordered[row, n_known - 1]):
            n_known -= 1
        n_cut = int(trim * n_known)
        total = 0.0
        for place in range(n_cut, n_known - n_cut):
            total += ordered[row, place]
        means[row] = total / (n_known - 2 * n_cut)
    return means


def trimmed_mean(values: np.ndarray, trim: float) -> np.ndarray:
    """Of each row's known values."""
    ordered = np.array(values, float, order="C")
    ordered.sort(axis=1)
    return _middle_means(ordered, float(trim))


class ReferenceScale(Part, frozen=True, tag_field="method", tag="reference genes"):
    """Removes a sample's brightness or depth, as its reference genes show it."""

    kind: Kind
    unit: float  # of arcsinh, for intensities; for counts, the value of one read
    levels: np.ndarray  # the reference genes' typical plain values; without any, brightness and depth stay
    trim: float = 0.0  # the share of the reference genes that is ignored at each end
    pooled: bool = False  # the ratio of the sums, not the mean ratio: for counts with many zeros
    floor: float | None = None  # the value at which the training data was cut off; it says nothing about brightness
    non_detect: float | None = None  # Ct values: the cycle that stands for no expression
    log_base: float | None = None  # log values: they are log(1 + counts), and are scaled as those counts

    def __post_init__(self) -> None:
        require(self.unit > 0 and 0 <= self.trim < 0.5 and self.levels.ndim == 1, "the scale is amiss")
        require((self.kind == "ct") == (self.non_detect is not None), "non_detect belongs to Ct values")
        require(self.log_base is None or (self.kind == "log" and self.log_base > 1), "log_base is amiss")
        require(self._plain_kind == "log" or (self.levels > 0).all(), "levels should be positive")

    @property
    def _plain_kind(self) -> Kind:
        if self.log_base is not None:
            return "counts"
        return "log" if self.kind == "ct" else self.kind

    def _plain(self, values: np.ndarray) -> np.ndarray:
        return Coding(self.non_detect, self.log_base).plain(values)

    def _plain_reference(self, reference: np.ndarray) -> np.ndarray:
        """A reference gene that was not detected says nothing about brightness."""
        plain = self._plain(reference)
        return np.where(plain > 0, plain, np.nan) if self.kind == "ct" else plain

    def _brightness(self, plain: np.ndarray) -> np.ndarray:
        is_log = self._plain_kind == "log"
        if not len(self.levels):
            return np.full(len(plain), 0.0 if is_log else 1.0)
        if is_log:
            return trimmed_mean(plain - self.levels, self.trim)
        if self.pooled:
            expected = np.where(np.isnan(plain), 0, self.levels).sum(1)
            factor = np.nansum(plain, 1, float) / np.where(expected > 0, expected, np.nan)
        else:
            factor = trimmed_mean(plain / self.levels, self.trim)
        return np.where(factor > 0, factor, np.nan)

    def _scaled(self, plain: np.ndarray, brightness: np.ndarray) -> np.ndarray:
        is_log = self._plain_kind == "log"
        scaled = without_brightness(plain, brightness, self.floor, is_log=is_log)
        if not is_log:
            scaled /= self.unit
            log_like(scaled, self._plain_kind)
        return scaled

    def brightness(self, reference: np.ndarray) -> np.ndarray:
        """By sample: a shift of log values, or else a factor. NaN if the reference genes are missing or dark."""
        return self._brightness(self._plain_reference(reference))

    def apply(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """`values` without the brightness that the same samples' `reference` genes show, on a log-like scale.

        Both are as given: Ct values and logged counts are turned into plain ones here.
        """
        return self._scaled(self._plain(values), self.brightness(reference))

    def slope(self, reference: np.ndarray) -> np.ndarray:
        """By sample: of its reference genes against their training levels. It is 1 on the training scale."""
        return self.apply_and_slope(reference[:, :0], reference)[1]

    def apply_and_slope(self, values: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both need the brightness, which is most of the work."""
        plain = self._plain_reference(reference)
        brightness = self._brightness(plain)
        scaled = self._scaled(self._plain(values), brightness)
        if not len(self.levels):
            return scaled, np.ones(len(reference))
        expected = self._scaled(self.levels[None], np.array([0.0 if self._plain_kind == "log" else 1.0]))[0]
        centred = expected - expected.mean()
        excess = self._scaled(plain, brightness) - expected
        excess[np.isnan(excess)] = 0
        return scaled, 1 + excess @ centred / (centred @ centred + 1e-12)
