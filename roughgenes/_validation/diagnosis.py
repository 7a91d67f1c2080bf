"""The metrics of a diagnostic test with their 95% intervals. docs/diagnostic-tests.md has formulas and coverage.

A metric that the samples cannot show is NaN.
"""

from collections.abc import Mapping, Sequence
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from .._core.threads import run, serial_blas
from .._stats import diagnostic
from .._stats.strata import centred
from .._stats.uncertainty import AUC_VARIANCE, Estimate
from .calls import Calls
from .classification import auc_blocks, credit

_NORMAL_QUANTILE = float(ndtri(0.975))
_MOST_TRIALS_PER_SAMPLE = 4  # of a Brier score, whose squared errors vary less than right and wrong calls do
_AT_A_PREVALENCE = ("ppv", "npv", "pr_auc", "brier", "calibration_slope", "calibration_intercept")


class Interval(NamedTuple):
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @property
    def complement(self) -> "Interval":
        return Interval(1 - self.estimate, 1 - self.high, 1 - self.low)


def _wilson(calls: Calls, share: float, size: float, chance: float) -> Interval:
    share = float(np.clip(round(share, 12), 0, 1))
    chance = min(chance, 1 - 1e-9)
    low, high = calls.resampling.interval(np.array(share), np.array(size), chance, np.array(calls.stability))
    return Interval(share, float(low), float(high))


def _effective_size(calls: Calls, values: np.ndarray, weights: np.ndarray) -> float:
    return float(calls.resampling.effective_size(values[None], weights / weights.sum())[0])


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(values @ weights / total) if (total := weights.sum()) else np.nan


def share_interval(calls: Calls, values: np.ndarray, weights: np.ndarray, chance: float) -> Interval:
    """The upper end allows for what the model of all samples may gain above `chance`."""
    if np.isnan(share := _mean(values, weights)):
        return Interval()
    return _wilson(calls, share, _effective_size(calls, values, weights), chance)


def _standard_error(calls: Calls, influence: np.ndarray) -> float:
    """At a stated prevalence, the mix of the classes is no matter of chance."""
    return calls.resampling.standard_error(influence if calls.prevalence is None else centred(influence, calls.truth))


def _share_like(calls: Calls, estimate: Estimate, most_trials: float, chance: float) -> Interval:
    """Of a statistic between 0 and 1: as many trials as its variance is worth."""
    variance = _standard_error(calls, estimate.influence) ** 2
    spread = estimate.value * (1 - estimate.value)
    trials = min(spread / variance, most_trials) if min(spread, variance) > 1e-14 else most_trials
    return _wilson(calls, estimate.value, trials, chance)


def _ratio(top: Interval, bottom: Interval) -> Interval:
    """Zou and Donner's way to join two intervals, on the log scale. Beside a 0, the far ends are divided."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.divide(top.estimate, bottom.estimate)
        if not (top.estimate and bottom.estimate):
            return Interval(ratio, np.divide(top.low, bottom.high), np.divide(top.high, bottom.low))
        down = np.hypot(np.log(np.divide(top.estimate, top.low)), np.log(bottom.high / bottom.estimate))
        up = np.hypot(np.log(top.high / top.estimate), np.log(np.divide(bottom.estimate, bottom.low)))
    return Interval(ratio, ratio * np.exp(-down), ratio * np.exp(up))


def _after_the_test(likelihood_ratio: Interval, prevalence: float) -> Interval:
    with np.errstate(divide="ignore"):
        return Interval(*(1 / (1 + (1 - prevalence) / (prevalence * np.array(likelihood_ratio)))))


def _of_calls(calls: Calls, code: int) -> dict[str, Interval]:
    is_positive = calls.truth == code
    said = calls.said(code)
    of_positives = calls.weights * is_positive
    of_negatives = calls.weights - of_positives
    sensitivity = share_interval(calls, said, of_positives, chance=1 / len(calls.names))
    specificity = share_interval(calls, 1 - said, of_negatives, chance=1 - 1 / len(calls.names))
    lr_positive = _ratio(sensitivity, specificity.complement)
    lr_negative = _ratio(sensitivity.complement, specificity)
    if calls.prevalence is not None or np.isnan(sensitivity.estimate + specificity.estimate):
        ppv = _after_the_test(lr_positive, calls.prevalence or np.nan)
        npv = _after_the_test(lr_negative, calls.prevalence or np.nan).complement
    else:
        truth = is_positive.astype(float)
        ppv = share_interval(calls, truth, calls.weights * said, chance=calls.shares[code])
        npv = share_interval(calls, 1 - truth, calls.weights * (1 - said), chance=1 - calls.shares[code])
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": ppv,
        "npv": npv,
        "lr_positive": lr_positive,
        "lr_negative": lr_negative,
    }


def mean_auc(calls: Calls, levels: Mapping[int, np.ndarray]) -> Estimate:
    """Of the classes whose `score_levels` are given, each against the rest, inside the blocks of `auc_blocks`."""
    value = total = 0.0
    influence = np.zeros(len(calls.truth))
    for rows, weight in auc_blocks(calls.truth, calls.studies, calls.folds):
        truth = calls.truth[rows]
        sizes = np.bincount(truth, minlength=len(calls.names))
        codes = [code for code in levels if 0 < sizes[code] < len(truth)]
        for code in codes:
            own = diagnostic.auc(levels[code][rows], truth == code)
            value += weight / len(codes) * own.value
            influence[rows] += weight / len(codes) * len(influence) / len(truth) * own.influence
            total += weight / len(codes)
    return Estimate(value / total, influence / total) if total else Estimate(np.nan, influence)


def _is_one_model(calls: Calls) -> bool:
    return bool(np.isinf(calls.resampling.n_train))


def _auc(calls: Calls, levels: Mapping[int, np.ndarray]) -> Interval:
    """DeLong's interval for one model, unless it has no width. For folds, that of `evaluate`."""
    area, influence = mean_auc(calls, levels)
    if np.isnan(area):
        return Interval()
    if _is_one_model(calls) and (margin := _NORMAL_QUANTILE * calls.resampling.standard_error(influence)) > 1e-12:
        return Interval(area, max(area - margin, 0), min(area + margin, 1))
    weights = calls.balanced
    if len(levels) == 1:
        is_positive = calls.truth == next(iter(levels))
        weights = calls.weights / np.bincount(is_positive, calls.weights)[is_positive.astype(int)]
    earned = credit(calls.predicted, calls.truth, len(calls.names))
    return _wilson(calls, area, _effective_size(calls, earned, weights) / AUC_VARIANCE, 0.5)


def _coefficient(calls: Calls, coefficient: diagnostic.Coefficient) -> Interval:
    """The variance is the model's or the sandwich, whichever is larger."""
    error = _standard_error(calls, coefficient.influence) * max(1, coefficient.by_model)
    margin = calls.resampling.quantile * error
    return Interval(coefficient.value, coefficient.value - margin, coefficient.value + margin)


def _pr_auc(calls: Calls, code: int, levels: np.ndarray) -> Interval:
    if not calls.has_both(code):
        return Interval()
    is_positive = calls.truth == code
    precision = diagnostic.average_precision(levels, is_positive, calls.weights)
    n_positives = _effective_size(calls, precision.influence, calls.weights * is_positive)
    return _share_like(calls, precision, n_positives, calls.shares[code])


def _brier(calls: Calls, code: int) -> Interval:
    weights = calls.weights
    errors = ((calls.truth == code) - diagnostic.probabilities(calls.log_odds[code])) ** 2
    brier = _mean(errors, weights)
    accuracy = Estimate(1 - brier, (errors - brier) * weights * len(weights))
    most_trials = _MOST_TRIALS_PER_SAMPLE * _effective_size(calls, errors, weights)
    by_guessing = 1 - calls.shares[code] * (1 - calls.shares[code])
    return _share_like(calls, accuracy, most_trials, by_guessing).complement._replace(estimate=brier)


def _of_probabilities(calls: Calls, code: int) -> dict[str, Interval]:
    if not (calls.gives_log_odds and calls.has_both(code)):
        return dict.fromkeys(["brier", "calibration_slope", "calibration_intercept"], Interval())
    given = calls.log_odds[code], calls.truth == code, calls.weights
    return {
        "brier": _brier(calls, code),
        "calibration_slope": _coefficient(calls, diagnostic.calibration_slope(*given)),
        "calibration_intercept": _coefficient(calls, diagnostic.calibration_intercept(*given)),
    }


def _levels(calls: Calls) -> dict[int, np.ndarray]:
    return {code: diagnostic.score_levels(log_odds) for code, log_odds in calls.log_odds.items()}


def metric_rows(metrics: Mapping[str, Sequence[object]]) -> pd.DataFrame:
    """From each metric's estimate and the ends of its interval."""
    rows = [(name, *values[:3]) for name, values in metrics.items()]
    return pd.DataFrame(rows, columns=["metric", *Interval._fields])


@singledispatch
def metric_table(tested: object) -> pd.DataFrame:
    """A row for each `metric`, with its `estimate`, `low` and `high`."""
    raise NotImplementedError


def _without_probabilities(calls: Calls) -> dict[int | None, dict[str, Interval]]:
    """By class, and under None those of all classes."""
    levels = _levels(calls)
    chance = 1 / len(calls.names)
    earned = credit(calls.predicted, calls.truth, len(calls.names))
    balanced_accuracy = share_interval(calls, earned, calls.balanced, chance) if np.ptp(calls.truth) else Interval()
    found: dict[int | None, dict[str, Interval]] = {}
    found[None] = {
        "auc": _auc(calls, levels),
        "balanced_accuracy": balanced_accuracy,
        "accuracy": share_interval(calls, earned, calls.resampling.plain, chance),
    }
    for code in calls.positives:
        own_auc = {"auc": _auc(calls, {code: levels[code]})} if len(levels) > 1 else {}
        found[code] = {**own_auc, **_of_calls(calls, code), "pr_auc": _pr_auc(calls, code, levels[code])}
    return found


@metric_table.register
def _diagnostic_table(calls: Calls) -> pd.DataFrame:
    """More than two classes have the overall metrics, and then the others for each class."""
    jobs: list[Any] = [
        partial(_without_probabilities, calls),
        *(partial(_of_probabilities, calls, code) for code in calls.positives),
    ]
    with serial_blas():
        found, *of_probabilities = run(lambda job: job(), jobs)
    overall_positive = calls.names[calls.positive] if len(calls.names) == 2 else None
    rows = [(name, *interval, overall_positive, np.nan) for name, interval in found[None].items()]
    for code, more in zip(calls.positives, of_probabilities, strict=True):
        rows += [
            (name, *interval, calls.names[code], calls.shares[code] if name in _AT_A_PREVALENCE else np.nan)
            for name, interval in (found[code] | more).items()
        ]
    return pd.DataFrame(rows, columns=["metric", *Interval._fields, "positive", "prevalence"])


def auc_interval(calls: Calls, code: int) -> Interval:
    """Of one class against the rest."""
    return _auc(calls, {code: diagnostic.score_levels(calls.log_odds[code])})


def auc_differences(by_row: Sequence[Calls], first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """Between these rows of one evaluation, with an interval and a p-value: DeLong's paired test for one split."""
    areas = {row: mean_auc(by_row[row], _levels(by_row[row])) for row in {*first, *second}}
    pairs = [(areas[one], areas[other]) for one, other in zip(first, second, strict=True)]
    resampling = by_row[0].resampling
    difference = np.array([one.value - other.value for one, other in pairs])
    error = np.array([resampling.standard_error(one.influence - other.influence) for one, other in pairs])
    if not _is_one_model(by_row[0]):
        return resampling.difference(difference, error)
    return {
        "difference": difference,
        "difference_low": difference - _NORMAL_QUANTILE * error,
        "difference_high": difference + _NORMAL_QUANTILE * error,
        "p_value": 2 * ndtr(-np.abs(difference) / np.maximum(error, 1e-300)),
    }
