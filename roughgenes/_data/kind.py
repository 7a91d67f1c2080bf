"""Tell counts, intensities and log values apart, from each gene's mean and extremes."""

from typing import Literal

import numpy as np

from .view import View

Kind = Literal["counts", "intensities", "log"]
KIND_NOTES = {
    "counts": "counts: they are divided by size factors and logged",
    "intensities": "unlogged intensities: `panel` and the classifiers see arcsinh values",
    "log": "log values: they are used as given",
}
_FEWEST_GENES = 20  # fewer say nothing about depth or skew
_LARGEST_LOG = 25


def _quantile(values: np.ndarray, share: float) -> float:
    """Rounded toward the middle, so that one odd gene never decides."""
    position = int(share * (len(values) - 1)) + (share < 0.5)
    return float(np.partition(values, position)[position])


def _uneven_depth(view: View) -> bool:
    depth = np.concatenate(list(view.matrix.map(lambda chunk, _: chunk.sum(1))))
    return bool(depth.max() > 3 * depth.min())


def recognise(view: View) -> Kind:
    moments = view.moments
    varying = np.flatnonzero(moments.span > 0)
    if len(varying) < _FEWEST_GENES:
        return "log"
    varying = varying[:: 1 + len(varying) // 4096]
    low, mean, high = moments.low[varying], moments.mean[varying], moments.high[varying]
    bottom, middle, top = _quantile(low, 0.01), _quantile(mean, 0.5), _quantile(high, 0.99)
    skew = (top - middle) / max(middle - bottom, 1e-300)
    if (floor := low.min()) >= 0:
        whole = np.mean((high == np.rint(high)) & (low == np.rint(low))) > 0.95
        floored = floor > 1 and np.mean(low == floor) > 0.05  # as arrays were thresholded
        if whole and not floored and high.max() >= 5 and (skew > 2.5 or _uneven_depth(view)):
            return "counts"
        if skew > 2.5 and top > _LARGEST_LOG and np.mean(low == 0) > 0.01:
            return "counts"
    if np.mean(np.abs(mean) < 1e-3 * moments.span[varying]) > 0.9:  # centred genes: already scaled
        return "log"
    ratios = bottom > 0 and top > max(100 * bottom, 12) and skew > 10
    return "intensities" if ratios or (skew > 2 and top > _LARGEST_LOG) else "log"
