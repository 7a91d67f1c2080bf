"""One model's scores for survival or a quantity, beside what was observed in a validation cohort."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np
import pandas as pd

from .._data import EventTimes, Graded, Quantity
from .._stats.uncertainty import Resampling
from .diagnosis import metric_rows, metric_table
from .metrics import Metric, Sampling, quantity_metrics, survival_metrics, usual_horizon


@dataclass(frozen=True)
class Forecasts:
    """Each array has a row for each sample."""

    outcome: Graded
    scores: np.ndarray
    resampling: Resampling
    studies: np.ndarray | None = None  # codes

    def take(self, rows: np.ndarray) -> "Forecasts":
        """Of one study."""
        resampling = Resampling.of_fixed_set(len(rows), self.resampling.unit[rows])
        return Forecasts(self.outcome.take(rows), self.scores[rows], resampling)


@singledispatch
def _metrics(outcome: Graded, scores: np.ndarray, sampling: Sampling) -> tuple[dict[str, Metric], dict[str, float]]:
    """And the columns that say what they are for."""
    raise NotImplementedError


@_metrics.register
def _of_survival(
    outcome: EventTimes, scores: np.ndarray, sampling: Sampling
) -> tuple[dict[str, Metric], dict[str, float]]:
    horizon = usual_horizon(outcome.time, outcome.event) if outcome.horizon is None else outcome.horizon
    metrics = survival_metrics(scores, outcome.time, outcome.event, horizon, sampling)
    return metrics, {"auc_time": horizon, "n_events": int(outcome.event.sum())}


@_metrics.register
def _of_quantity(
    outcome: Quantity, scores: np.ndarray, sampling: Sampling
) -> tuple[dict[str, Metric], dict[str, float]]:
    return quantity_metrics(scores, outcome.values, sampling), {}


@metric_table.register
def _forecast_table(tested: Forecasts) -> pd.DataFrame:
    metrics, columns = _metrics(tested.outcome, tested.scores, Sampling(tested.resampling, tested.studies))
    return metric_rows(metrics).assign(**columns)
