"""The classifier of saved panels."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin


class ShrunkenLDA(ClassifierMixin, BaseEstimator):
    """Linear discriminant analysis with equal class priors and correlations shrunk toward 0.

    With p genes and n samples the shrinkage is (p + 20) / (p + 20 + n): none for many samples, whole for all genes.
    scikit-learn's needs a genes x genes matrix for that.
    """

    def fit(self, X: Any, y: Any) -> Self:
        values = np.asarray(X, float)
        self.classes_, codes = np.unique(y, return_inverse=True)
        (n, p), self.n_features_in_ = values.shape, values.shape[1]
        self.means_ = np.array([values[codes == c].mean(0) for c in range(len(self.classes_))])
        residuals = (values - self.means_[codes]) / np.sqrt(max(1, n - len(self.classes_)))
        # A gene without spread inside the classes must not get an endless weight.
        self.spread_ = np.sqrt((residuals**2).sum(0) + 1e-3 * values.var(0) + 1e-24)
        centre, shrinkage = self.means_.mean(0), (p + 20) / (p + 20 + n)
        noise, signal = residuals / self.spread_ * np.sqrt(1 / shrinkage - 1), ((self.means_ - centre) / self.spread_).T
        if p <= n:
            weights = np.linalg.solve(noise.T @ noise + np.eye(p), signal)
        else:
            weights = signal - noise.T @ np.linalg.solve(noise @ noise.T + np.eye(n), noise @ signal)
        self.coef_ = weights.T / shrinkage / self.spread_
        self.intercept_ = -(self.coef_ * (self.means_ + centre)).sum(1) / 2
        return self

    def class_scores(self, X: Any) -> np.ndarray:
        return np.asarray(X, float) @ self.coef_.T + self.intercept_

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.class_scores(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.class_scores(X).argmax(1)]
