"""Intervals and paired tests for predictions that depend on each other.

Folds share training samples, so their predictions carry less information than as many fresh ones. Nadeau and Bengio
(2003) correct the variance by the factor 1/J + n_test/n_train over J splits. For one prediction's variance v, that
makes the estimate's variance v (1/n_predictions + 1/n_train). Samples of one subject raise it further.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit


@dataclass(frozen=True)
class Resampling:
    truth: np.ndarray  # by prediction
    unit: np.ndarray  # by prediction: its subject, or else its sample
    sample: np.ndarray
    n_train: float  # distinct samples in a training part; infinite for one fixed split, whose own model is judged

    @cached_property
    def plain(self) -> np.ndarray:
        """Weights whose sum with `correct` is the accuracy."""
        return np.full(len(self.truth), 1 / len(self.truth))

    @cached_property
    def balanced(self) -> np.ndarray:
        sizes = np.bincount(self.truth)
        return 1 / (len(sizes) * sizes[self.truth])

    @property
    def degrees_of_freedom(self) -> int:
        return max(1, len(np.unique(self.unit)) - 1)

    def _clustering(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By row of `values`: how many times the subjects raise the variance."""
        if len(np.unique(self.unit)) == (n_samples := len(np.unique(self.sample))):
            return np.ones(len(values))
        deviations = (values - (values @ weights)[:, None]) * weights
        by_unit, by_sample = (
            ((deviations @ sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))) ** 2).sum(1)
            for group in (self.unit, self.sample)
        )
        # Without a single error nothing shows how alike a subject's samples are: take them as copies.
        as_copies = np.full(len(values), n_samples / len(np.unique(self.unit)))
        return np.maximum(1, np.divide(by_unit, by_sample, out=as_copies, where=by_sample > 1e-20))

    def effective_size(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By row of `values`: how many independent predictions would be as precise."""
        unevenness = (weights**2).sum() * len(weights)
        return 1 / ((1 / len(weights) + 1 / self.n_train) * unevenness * self._clustering(values, weights))

    def interval(self, share: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's 95% interval."""
        pull = stdtrit(self.degrees_of_freedom, 0.975) ** 2 / size
        half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
        low, high = (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
        return np.clip(low, 0, share), np.clip(high, share, 1)

    def paired(self, differences: np.ndarray) -> dict[str, np.ndarray]:
        """The difference in balanced accuracy, for rows of (first is right) - (second is right)."""
        weights = self.balanced
        mean, size = differences @ weights, self.effective_size(differences, weights)
        # One more disagreement each way keeps the interval open where there were none.
        error = np.sqrt((np.maximum(differences**2 @ weights - mean**2, 0) + 1 / size) / size)
        half = stdtrit(self.degrees_of_freedom, 0.975) * error
        p_value = 2 * stdtr(self.degrees_of_freedom, -np.abs(mean) / error)
        return {"difference": mean, "difference_low": mean - half, "difference_high": mean + half, "p_value": p_value}
