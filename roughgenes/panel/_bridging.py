"""Carry a panel to another platform by a few samples that were measured there."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from msgspec.structs import replace

from .._anndata.columns import obs_column
from .._anndata.options import Groupby
from .._anndata.outcomes import outcome_columns
from .._core.checks import listing
from .._data.clinical import encode_clinical
from .._data.graded import as_numbers
from .._data.levels import factorize
from .._models.cohort import own_scale
from .._models.linear import Linear, filled_with_means
from .._models.protocol import Reading
from .._models.transfer import RankScale
from ._calls import ClassCalls
from ._file import Contents
from ._forecasts import ValueForecast
from ._limits import Limits
from ._samples import NewSamples
from ._seen import SeenSamples

FEWEST_BRIDGING = 4
_EFFECT_ERROR = 0.25  # the variance of a class mean between platforms, in variances within a class
_WIDER_LIMIT = 2  # the new scale is itself estimated from few samples


class Expected(NamedTuple):
    """The bridging samples as the training platform would have measured them, given their outcomes."""

    rows: np.ndarray  # those that have an outcome
    means: np.ndarray  # rows x genes
    spread: np.ndarray  # by gene, about those means
    weights: np.ndarray  # by row


@singledispatch
def _expected(output: Any, contents: Contents, bridge: AnnData, column: str) -> Expected:
    """For survival. A few censored times say next to nothing of a sample's genes."""
    linear = contents.model
    return Expected(np.arange(bridge.n_obs), linear.means.repeat(bridge.n_obs, 0), linear.spread, np.ones(bridge.n_obs))


@_expected.register
def _expected_of_classes(output: ClassCalls, contents: Contents, bridge: AnnData, column: str) -> Expected:
    codes, names = factorize(obs_column(bridge, column, "groupby"))
    if unknown := [name for name in names if name not in output.classes]:
        raise ValueError(f"The bridge has class {listing(unknown)}, but the panel knows {listing(output.classes)}.")
    rows = np.flatnonzero(codes >= 0)
    classes = np.array([output.classes.index(name) for name in names], int)[codes[rows]]
    # The class effects differ between platforms too, so a large class must not decide the level alone.
    weights = 1 / (1 + _EFFECT_ERROR * np.bincount(classes)[classes])
    return Expected(rows, contents.model.means[classes], contents.model.spread, weights)


@_expected.register
def _expected_of_values(output: ValueForecast, contents: Contents, bridge: AnnData, column: str) -> Expected:
    """Each gene's regression on the quantity follows from the model's weights, correlations and error."""
    linear = contents.model
    typical = Reading(linear.scores(linear.means), np.zeros(1, int), {})
    if (clinical := contents.clinical) is not None:
        typical = clinical.added_to(typical, encode_clinical(bridge.obs, clinical.levels))
    excess = as_numbers(obs_column(bridge, column, "groupby"), repr(column)) - typical.scores[:, 0]
    rows = np.flatnonzero(~np.isnan(excess))
    loadings = linear.sharpness * linear.weights[0] * linear.spread
    covariances = loadings if linear.correlations is None else linear.correlations @ loadings
    variance = loadings @ covariances + output.error**2
    slopes = covariances / variance
    means = linear.means + np.outer(excess[rows], slopes * linear.spread)
    return Expected(rows, means, linear.spread * np.sqrt(np.maximum(1 - slopes * covariances, 0)), np.ones(len(rows)))


def expected_in(bridge: AnnData, contents: Contents, groupby: Groupby | None) -> Expected:
    """Without `groupby`, the outcome is in the column that it had in training."""
    column = outcome_columns(groupby or contents.provenance.get("selection", {}).get("groupby", "")).names[0]
    return _expected(contents.output, contents, bridge, column)


def _offsets_and_gain(values: np.ndarray, expected: Expected) -> tuple[np.ndarray, float]:
    """New value = offset + gain x training value. So few samples cannot show a gain for each gene."""
    spread = np.sqrt(expected.means.var(0, ddof=1) + expected.spread**2)
    gain = max(float(np.median(values.std(0, ddof=1) / spread)), 1e-6)
    return np.average(values - gain * expected.means, axis=0, weights=expected.weights), gain


def bridged(contents: Contents, bridge: NewSamples, expected: Expected, normalize: Any) -> Contents:
    values = bridge.needed[expected.rows].astype(float)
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
    offsets, gain = _offsets_and_gain(scaled, expected)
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
        seen=[
            *contents.seen,
            SeenSamples.of(contents.panel + contents.reference, values, bridge.obs.index[expected.rows]),
        ],
    )
