"""The metrics of survival and of quantities with their 95% intervals, on plain arrays.

They serve for the predictions of folds and, with `Resampling.of_fixed_set`, for one model on a validation set.
A metric that the samples cannot show is NaN. docs/outcomes.md has the formulas and the coverage.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._stats.concordance import auc_at, concordance, still_observed
from .._stats.hazards import CoxLikelihood, RiskSets, cox_coefficients
from .._stats.strata import centred, members
from .._stats.uncertainty import Estimate, Resampling

# Wilson's interval takes a number of trials. From few events, the variance that the pairs show is often too small.
_MOST_TRIALS_PER_EVENT = 3
_LEAST_OBSERVED = 0.1  # Uno's C ends where fewer are still uncensored, as its weights would then pass 100
_SECOND_ORDER = 3  # over n: the least margin of the log of 1 - R²
_LARGEST_LOG = 700  # exp() of more overflows


class Metric(NamedTuple):
    estimate: float
    low: float
    high: float
    influence: np.ndarray  # by prediction, as in `Estimate`; for paired comparisons


@dataclass(frozen=True)
class Sampling:
    """How the predictions came about. Each array has a row for each."""

    resampling: Resampling
    studies: np.ndarray | None = None
    folds: np.ndarray | None = None  # if the scores of different folds are not to be compared
    stability: float = 1.0  # of the folds' panels

    @cached_property
    def blocks(self) -> np.ndarray | None:
        """Codes of the predictions that can be compared with each other."""
        if self.studies is None or self.folds is None:
            return self.folds if self.studies is None else self.studies
        return self.folds * (self.studies.max() + 1) + self.studies

    def margin(self, influence: np.ndarray) -> float:
        return self.resampling.quantile * self.resampling.standard_error(influence)

    def effective_count(self, counted: np.ndarray, influence: np.ndarray) -> float:
        """How many independent predictions these are worth."""
        return float(counted.mean() * self.resampling.effective_size(influence[None], self.resampling.plain)[0])


def _unknown(n_predictions: int) -> Metric:
    return Metric(np.nan, np.nan, np.nan, np.zeros(n_predictions))


def _share_of_pairs(estimate: Estimate, most_trials: float, sampling: Sampling) -> Metric:
    share, influence = estimate
    if np.isnan(share):
        return _unknown(len(influence))
    error = sampling.resampling.standard_error(influence)
    trials = min(share * (1 - share) / error**2, most_trials) if error > 1e-12 else most_trials
    low, high = sampling.resampling.interval(np.array(share), np.array(trials), 0.5, np.array(sampling.stability))
    return Metric(share, float(low), float(high), influence)


def _concordance(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, weights: np.ndarray, sampling: Sampling
) -> Metric:
    estimate = concordance(risk, time, event, sampling.blocks, weights)
    n_events = sampling.effective_count(event & (weights > 0), estimate.influence)
    return _share_of_pairs(estimate, _MOST_TRIALS_PER_EVENT * n_events, sampling)


def _auc(
    horizon: float, risk: np.ndarray, time: np.ndarray, event: np.ndarray, observed: np.ndarray, sampling: Sampling
) -> Metric:
    estimate = auc_at(horizon, risk, time, event, observed, sampling.blocks)
    rarer = min(event & (time <= horizon), time > horizon, key=np.sum)
    n_rarer = sampling.effective_count(rarer, estimate.influence)
    return _share_of_pairs(estimate, _MOST_TRIALS_PER_EVENT * n_rarer * (1 - rarer.mean()), sampling)


def _standardised(scores: np.ndarray, blocks: np.ndarray | None) -> np.ndarray:
    scores = centred(scores, blocks)
    for rows in members(blocks, len(scores)):
        if scores[rows].any():
            scores[rows] /= scores[rows].std(ddof=1)
    return scores


def _hazard_ratio(risk: np.ndarray, time: np.ndarray, event: np.ndarray, sampling: Sampling) -> Metric:
    """For one standard deviation of the score. The variance is the model's or the sandwich, whichever is larger."""
    scores = _standardised(risk, sampling.blocks)[:, None]
    risk_sets = RiskSets(time, event, sampling.blocks)
    log_ratio = cox_coefficients(risk_sets, scores)
    likelihood = CoxLikelihood(risk_sets, scores @ log_ratio)
    information = likelihood.information(scores)[0, 0]
    if information < 1e-6:  # the scores are constant, or order the events perfectly
        return _unknown(len(risk))
    shares = likelihood.score_residuals(scores)[:, 0]
    influence = len(risk) * shares / information
    margin = sampling.margin(influence) * max(1, np.sqrt(information / (shares @ shares)))
    hoped = log_ratio[0] + max(log_ratio[0], 0) * np.expm1(sampling.resampling.learning(sampling.stability) / 2)
    ends = np.exp(np.minimum([log_ratio[0], log_ratio[0] - margin, hoped + margin], _LARGEST_LOG))
    return Metric(ends[0], ends[1], ends[2], influence * ends[0])


def usual_horizon(time: np.ndarray, event: np.ndarray) -> float:
    return float(np.median(time[event])) if event.any() else np.nan


def survival_metrics(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, horizon: float, sampling: Sampling
) -> dict[str, Metric]:
    """Harrell's and Uno's C, the AUC at the horizon, and the hazard ratio for one standard deviation."""
    observed = still_observed(time, event, sampling.studies)
    return {
        "concordance": _concordance(risk, time, event, np.ones(len(risk)), sampling),
        "uno_concordance": _concordance(risk, time, event, (observed >= _LEAST_OBSERVED) / observed**2, sampling),
        "auc": _auc(horizon, risk, time, event, observed, sampling),
        "hazard_ratio": _hazard_ratio(risk, time, event, sampling) if event.any() else _unknown(len(risk)),
    }


def _log_mean_square(values: np.ndarray) -> Estimate:
    mean = np.mean(values**2) + 1e-300
    return Estimate(float(np.log(mean)), values**2 / mean - 1)


def _correlation(first: np.ndarray, second: np.ndarray, sampling: Sampling) -> Metric:
    """Of centred values, with an interval on Fisher's scale."""
    if not second.any():
        return _unknown(len(first))
    first = first / (first.std() or 1)
    second = second / second.std()
    r = float(np.clip(np.mean(first * second), -1 + 1e-15, 1 - 1e-15))
    influence = first * second - r * (first**2 + second**2) / 2
    # No less than normal values would have: a small sample seldom shows its tails.
    normal = sampling.resampling.quantile / np.sqrt(sampling.effective_count(np.ones(len(first)), influence))
    margin = max(sampling.margin(influence) / (1 - r**2), normal)
    hoped = np.sqrt(sampling.resampling.hoped(r**2, 0, sampling.stability)) if r > 0 else r
    return Metric(r, np.tanh(np.arctanh(r) - margin), np.tanh(np.arctanh(hoped) + margin), influence)


def _relief(r2: float, sampling: Sampling) -> float:
    """The log of the factor by which the model of all samples may have smaller squared errors than the folds' own."""
    if r2 >= 1:
        return 0.0
    if r2 < 0:  # more samples would overfit less
        hoped = r2 * np.exp(-sampling.resampling.learning(sampling.stability))
    else:
        hoped = sampling.resampling.hoped(r2, 0, sampling.stability)
    return float(np.log1p(-hoped) - np.log1p(-r2))


def quantity_metrics(
    predicted: np.ndarray, values: np.ndarray, sampling: Sampling, baseline: np.ndarray | float = 0.0
) -> dict[str, Metric]:
    """R², the root mean squared error and Pearson's correlation. The first and the last are inside the studies.

    `baseline` is what each prediction would have been without genes. It is taken off for the correlation, since the
    mean of a training part falls when that of its test part rises.
    """
    deviations = centred(values, sampling.studies)
    error = _log_mean_square(values - predicted)
    total = _log_mean_square(deviations)
    unexplained = Estimate(min(error.value - total.value, _LARGEST_LOG), error.influence - total.influence)
    r2 = -np.expm1(unexplained.value)
    relief = _relief(r2, sampling) if deviations.any() else 0.0

    # Near 0, the errors of the model and of the mean cancel to first order, and what is left shrinks as 1/n.
    n_effective = sampling.effective_count(np.ones(len(values)), unexplained.influence)
    margin = np.hypot(sampling.margin(unexplained.influence), _SECOND_ORDER / n_effective)
    low, high = -np.expm1(unexplained.value + np.array([margin, relief - margin]))
    metrics = {
        "r2": Metric(r2, low, high, (r2 - 1) * unexplained.influence) if deviations.any() else _unknown(len(values))
    }

    margin = sampling.margin(error.influence)
    rmse, low, high = np.exp((error.value + np.array([0, relief - margin, margin])) / 2)
    metrics["rmse"] = Metric(rmse, low, high, rmse * error.influence / 2)
    metrics["correlation"] = _correlation(centred(predicted - baseline, sampling.studies), deviations, sampling)
    return metrics
