"""A panel without some of its genes, and what that costs."""

from itertools import combinations

import numpy as np
from msgspec.structs import replace
from scipy.optimize import brentq
from scipy.special import ndtr

from .._models.linear import Linear
from .._models.transfer import StudiesScale
from ._file import Contents

ACCURACY = "cross_validated_balanced_accuracy"
EXPECTED = "expected_balanced_accuracy"


def _covariance(linear: Linear) -> np.ndarray:
    correlations = np.eye(len(linear.spread)) if linear.correlations is None else linear.correlations
    return correlations * np.outer(linear.spread, linear.spread)


def _without(linear: Linear, kept: np.ndarray) -> Linear:
    """Each lost gene hands its weight to those that vary with it, as if the model had been fitted without it."""
    covariance = _covariance(linear)
    slopes = np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[np.ix_(kept, ~kept)])
    weights = linear.weights[:, kept] + linear.weights[:, ~kept] @ slopes.T
    # A class's score is 0 halfway between its centre and that of all classes.
    halfway = (linear.means + linear.means.mean(0)) / 2
    intercepts = linear.intercepts + (linear.weights * halfway).sum(1) - (weights * halfway[:, kept]).sum(1)
    correlations = None if linear.correlations is None else linear.correlations[np.ix_(kept, kept)]
    return Linear(weights, intercepts, linear.means[:, kept], linear.spread[kept], correlations, linear.sharpness)


def _distances(linear: Linear) -> np.ndarray:
    """By pair of classes: how far the model parts them, in standard deviations of its score."""
    first, second = np.array(list(combinations(range(len(linear.means)), 2))).T
    weights = linear.weights[first] - linear.weights[second]
    spread = np.sqrt((weights @ _covariance(linear) * weights).sum(1))
    return np.abs((weights * (linear.means[first] - linear.means[second])).sum(1)) / (spread + 1e-12)


def _expected_accuracy(before: Linear, after: Linear, accuracy: float) -> float:
    """Normal errors, with the distances scaled so that the whole panel has its cross-validated accuracy."""
    n_classes = len(before.means)
    first, second = np.array(list(combinations(range(n_classes), 2))).T

    def of(distances: np.ndarray) -> float:
        odds = ndtr(-distances / 2) / ndtr(distances / 2)
        return float(np.mean(1 / (1 + np.bincount(np.r_[first, second], np.r_[odds, odds]))))

    distances = _distances(before)
    if accuracy <= 1 / n_classes + 1e-9:
        return accuracy
    reached = min(accuracy, of(2 * distances))  # a perfect result in the folds does not show how perfect
    scale = brentq(lambda scale: of(scale * distances) - reached, 0, 2)
    return min(accuracy, of(min(scale, 1) * _distances(after)) + max(0, accuracy - of(min(scale, 1) * distances)))


def _cost(before: Contents, after: Linear) -> tuple[str, dict[str, float]]:
    if (accuracy := before.provenance.get(EXPECTED, before.provenance.get(ACCURACY))) is not None:
        expected = round(_expected_accuracy(before.model, after, accuracy), 4)
        return f"the balanced accuracy is expected to fall from {accuracy:.2f} to {expected:.2f}", {EXPECTED: expected}
    variances = [(linear.weights @ _covariance(linear) * linear.weights).sum() for linear in (before.model, after)]
    return f"the score loses {1 - variances[1] / variances[0]:.0%} of its variance", {}


def without_genes(contents: Contents, lost: np.ndarray) -> tuple[Contents, str]:
    """`lost` is a mask of the panel's genes. Also gives the cost, in words."""
    if lost.all():
        raise ValueError("None of the panel's genes would be left.")
    kept = ~lost
    model = _without(contents.model, kept)
    cost, figures = _cost(contents, model)
    scale = contents.scale
    if isinstance(scale, StudiesScale):
        scale = StudiesScale([replace(study, baseline=study.baseline[kept]) for study in scale.studies])
    dropped = [gene.id for gene, is_lost in zip(contents.panel, lost, strict=True) if is_lost]
    provenance = {**contents.provenance, **figures, "dropped": [*contents.provenance.get("dropped", []), *dropped]}
    panel = [gene for gene, is_kept in zip(contents.panel, kept, strict=True) if is_kept]
    return replace(contents, panel=panel, model=model, scale=scale, provenance=provenance), cost
