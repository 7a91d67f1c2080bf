"""Carry a panel to another platform by a few samples that were measured there."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from .._models.cohort import own_scale
from .._models.linear import Linear, filled_with_means
from .._models.transfer import RankScale
from ._file import Contents
from ._limits import Limits
from ._samples import NewSamples

FEWEST_BRIDGING = 4
_EFFECT_ERROR = 0.25  # the variance of a class mean between platforms, in variances within a class
_WIDER_LIMIT = 2  # the new scale is itself estimated from few samples


def _offsets_and_gain(linear: Linear, values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """New value = offset + gain x training value. So few samples cannot show a gain for each gene."""
    expected = linear.means[groups]
    spread = np.sqrt(expected.var(0, ddof=1) + linear.spread**2)
    gain = max(float(np.median(values.std(0, ddof=1) / spread)), 1e-6)
    # The class effects differ between platforms too, so a large class must not decide the level alone.
    weights = 1 / (1 + _EFFECT_ERROR * np.bincount(groups)[groups])
    return np.average(values - gain * expected, axis=0, weights=weights), gain


def bridged(contents: Contents, bridge: NewSamples, groups: np.ndarray, normalize: Any) -> Contents:
    """`groups` is the class of each bridging sample, or negative where it has none."""
    values = bridge.needed[groups >= 0].astype(float)
    groups = groups[groups >= 0]
    if len(values) < FEWEST_BRIDGING:
        raise ValueError(f"Recalibrating needs at least {FEWEST_BRIDGING} labelled samples; there are {len(values)}.")
    genes, reference = np.split(values, [bridge.n_genes], axis=1)
    scale: Any = contents.scale
    used = np.arange(bridge.n_reference)
    if not isinstance(scale, RankScale):
        kind = bridge.kind(normalize)
        scale, used = own_scale(kind, genes, reference, shift_logs=True)
    scaled = filled_with_means(scale.apply(genes, reference[:, used]))
    old = contents.model
    offsets, gain = _offsets_and_gain(old, scaled, groups)
    weights = old.weights / gain
    model = Linear(
        weights,
        old.intercepts - weights @ offsets,
        offsets + gain * old.means,
        gain * old.spread,
        old.correlations,
        old.sharpness,
    )
    slope_spread = np.sqrt(np.mean((scale.slope(reference[:, used]) - 1) ** 2))
    return replace(
        contents,
        reference=[contents.reference[place] for place in used],
        provenance={**contents.provenance, "bridging_samples": len(values)},
        scale=scale,
        model=model,
        limits=Limits(_WIDER_LIMIT * contents.limits.distance, _WIDER_LIMIT * float(slope_spread)),
        profiles=None,
        profiled=[],
    )
