"""Fit a panel's classifier, and learn out of fold how far to trust it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from .._core.progress import tracked
from .._gate import Data
from .._gate.covariates import without_covariates
from ..evaluation.lda import ShrunkenLDA
from ..evaluation.splits import inner_splits
from ..scores.order import evenly_spaced
from ..selectors import Selector
from .model import Calibration, Classifier, Limits, Neighbourhood, Reading
from .scale import Scale, fit_scale

_MOST_POINTS = 1500


def fit_classifier(
    data: Data, genes: np.ndarray, allowed: np.ndarray, n_reference: int
) -> tuple[np.ndarray, Scale, Classifier]:
    """The reference genes, taken from the `allowed` ones, with their scale and the classifier on it."""
    others = allowed & data.eligible
    others[genes] = False
    reference, scale = fit_scale(data, others, n_reference)
    values = scale.apply(data.raw.columns(np.concatenate([genes, reference])))[:, : len(genes)]
    known = ~np.isnan(values)
    values = np.where(known, values, values.sum(0, where=known) / np.maximum(known.sum(0), 1))
    lda = ShrunkenLDA().fit(without_covariates(values, data.y, data.design), data.y)
    return reference, scale, Classifier(lda.coef_, lda.intercept_, lda.means_, lda.spread_)


def read_out_of_fold(
    data: Data, selector: Selector, n_genes: int, allowed: np.ndarray, n_reference: int
) -> tuple[Reading, np.ndarray]:
    """Each sample as read by a panel made without it, choice of genes included, and its class."""
    splits = inner_splits(data, 3 if len(data.y) <= 500 else 1, selector.random_state)
    readings, labels = [], []
    for train_rows, test_rows in tracked(splits, "Calibrating", len(splits)):
        train, n_test = data.take(train_rows), len(test_rows)
        if len(genes := replace(selector, n_genes=n_genes).choose(train).genes):
            reference, scale, classifier = fit_classifier(train, genes, allowed, n_reference)
            values = data.raw.take_samples(test_rows).columns(np.concatenate([genes, reference]))
            readings.append(classifier.read(scale, values))
        else:
            readings.append(
                Reading(np.zeros((n_test, len(data.classes))), np.ones(n_test), np.ones(n_test), np.zeros(n_test))
            )
        labels.append(data.y[test_rows])
    return Reading(*map(np.concatenate, zip(*readings, strict=True))), np.concatenate(labels)


def calibrate(scores: np.ndarray, y: np.ndarray, n_units: int) -> Calibration:
    """The likeliest sharpness and floor, with each class weighing the same. No call is surer than n_units allow."""
    rows = evenly_spaced(np.argsort(y, kind="stable"), 10_000)
    scores, y = scores[rows], y[rows]
    weights, least = 1 / np.bincount(y)[y], 1 / (n_units + 2)
    candidates = [
        Calibration(float(sharpness), float(floor))
        for sharpness in np.geomspace(1e-3, 2, 45)
        for floor in np.geomspace(least, max(0.2, least), 6)
    ]
    return max(candidates, key=lambda one: weights @ np.log(one.probabilities(scores)[np.arange(len(y)), y]))


def fit_neighbourhood(probabilities: np.ndarray, y: np.ndarray, distance: np.ndarray) -> Neighbourhood:
    """The radius is the one within which nine samples in ten have a tenth of a class for company."""
    n_classes = probabilities.shape[1]
    rows = np.concatenate(
        [evenly_spaced(np.flatnonzero(y == c), _MOST_POINTS // n_classes + 1) for c in range(n_classes)]
    )
    points = probabilities[rows]
    company = max(2, len(rows) // (10 * n_classes))
    radius = float(np.quantile(KDTree(points).query(points, [company + 1])[0], 0.9))
    spots, spot = np.unique(points.round(2), axis=0, return_inverse=True)
    counts = np.zeros((len(spots), n_classes), int)
    np.add.at(counts, (spot.ravel(), y[rows]), 1)
    # Classes that part perfectly sit on one spot each, and a radius of 0 would leave every new sample alone.
    return Neighbourhood(spots, counts, max(radius, 0.05), 1.5 * float(np.quantile(distance, 0.99)))


def fit_limits(reading: Reading) -> Limits:
    """Wide enough for any real sample from another laboratory."""
    return Limits(max(12, 4 * float(reading.distance.max())), float(np.sqrt(np.mean((reading.slope - 1) ** 2))))
