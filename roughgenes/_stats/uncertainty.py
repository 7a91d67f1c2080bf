"""Intervals and paired tests for predictions that depend on each other.

Folds share training samples, so their predictions carry less information than as many fresh ones. After Nadeau and
Bengio (2003), an estimate's variance is that of one prediction times 1/n_predictions + dependence/n_train. They take
the dependence as 1; the constants here come from simulations. docs/evaluation.md has the formulas and the coverage.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, stdtr, stdtrit

AUC_VARIANCE = 1.5  # times that of a balanced accuracy of the same value


class Estimate(NamedTuple):
    """A statistic that is, to first order, its true value plus the mean of `influence`."""

    value: float
    influence: np.ndarray  # by prediction


@dataclass(frozen=True)
class Resampling:
    truth: np.ndarray  # by prediction
    unit: np.ndarray  # by prediction: its subject, or else its sample
    sample: np.ndarray
    n_train: float  # distinct samples in a training part; infinite for one fixed split, whose own model is judged
    left_out: float  # the share of samples that a training part lacks; 0 for one fixed split

    @classmethod
    def of_fixed_set(cls, n_samples: int, subjects: np.ndarray | None = None) -> "Resampling":
        """For one model on samples that it has never seen."""
        samples = np.arange(n_samples)
        return cls(np.zeros(n_samples, int), samples if subjects is None else subjects, samples, np.inf, 0.0)

    @cached_property
    def plain(self) -> np.ndarray:
        """Weights whose sum with `correct` is the accuracy."""
        return np.full(len(self.truth), 1 / len(self.truth))

    @cached_property
    def n_units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.unit)))

    @cached_property
    def n_samples(self) -> int:
        return int(np.count_nonzero(np.bincount(self.sample)))

    @property
    def degrees_of_freedom(self) -> int:
        return max(1, self.n_units - 1)

    @cached_property
    def quantile(self) -> float:
        """The half width of a 95% interval, in standard errors."""
        return float(stdtrit(self.degrees_of_freedom, 0.975))

    def _clustering(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By row of `values`: how many times the subjects raise the variance."""
        if self.n_units == self.n_samples:
            return np.ones(len(values))
        deviations = (values - (values @ weights)[:, None]) * weights
        by_unit, by_sample = (
            ((deviations @ sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))) ** 2).sum(1)
            for group in (self.unit, self.sample)
        )
        # Without a single error nothing shows how alike a subject's samples are: take them as copies.
        as_copies = np.full(len(values), self.n_samples / self.n_units)
        return np.maximum(1, np.divide(by_unit, by_sample, out=as_copies, where=by_sample > 1e-20))

    def effective_size(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By row of `values`: how many independent predictions would be as precise."""
        unevenness = weights @ weights * len(weights)
        dependence = 0.32 / np.sqrt(max(self.left_out, 1 / 40))  # 0.7 for five folds, 2 for leave-one-out
        return 1 / ((1 / len(weights) + dependence / self.n_train) * unevenness * self._clustering(values, weights))

    def standard_error(self, influence: np.ndarray) -> float:
        return float(
            np.sqrt(influence @ influence / len(influence) / self.effective_size(influence[None], self.plain)[0])
        )

    def learning(self, stability: np.ndarray | float) -> np.ndarray:
        """How much better the model of all samples may be than the folds' own, as a log of the odds above chance.

        It is more the less the folds' panels agree.
        """
        return 4 * np.nan_to_num(np.clip(1 - stability, 0, 1), nan=0.25) * -np.log1p(-self.left_out)

    def hoped(self, share: np.ndarray | float, chance: float, stability: np.ndarray | float) -> np.ndarray:
        """The share, raised by the `learning`."""
        above_chance = np.clip((share - chance) / (1 - chance), 0, 1)
        return share + (1 - chance) * (expit(logit(above_chance) + self.learning(stability)) - above_chance)

    def interval(
        self, share: np.ndarray, size: np.ndarray, chance: float, stability: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's 95% interval for the model that is trained on all samples. Its upper end allows for `learning`."""
        hoped = self.hoped(share, chance, stability)
        pull = self.quantile**2 / size

        def end(centre: np.ndarray, sign: int) -> np.ndarray:
            half = np.sqrt(pull * np.maximum(centre * (1 - centre), 0) + pull**2 / 4)
            return (centre + pull / 2 + sign * half) / (1 + pull)

        return np.clip(end(share, -1), 0, share), np.clip(end(hoped, 1), share, 1)

    def paired(self, differences: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """The difference in weighted accuracy, for rows of (first is right) - (second is right)."""
        mean = differences @ weights
        size = self.effective_size(differences, weights)
        # One more disagreement each way keeps the interval open where there were none.
        error = np.sqrt((np.maximum(differences**2 @ weights - mean**2, 0) + 1 / size) / size)
        return self.difference(mean, error)

    def difference(self, mean: np.ndarray, error: np.ndarray) -> dict[str, np.ndarray]:
        """With its interval and a two-sided p-value."""
        half = self.quantile * error
        p_value = 2 * stdtr(self.degrees_of_freedom, -np.abs(mean) / np.maximum(error, 1e-300))
        return {"difference": mean, "difference_low": mean - half, "difference_high": mean + half, "p_value": p_value}
