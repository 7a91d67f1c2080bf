"""Any scikit-learn classifier as a model, on the scale of `pp.Normalizer` and standardised."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from .._core.checks import check_choice
from .._core.matrix import Matrix
from .._data import Data, Expression
from .protocol import Reading

SAVED_CLASSIFIER = "lda"
CLASSIFIERS = (SAVED_CLASSIFIER, "knn", "svm", "naive_bayes", "tree")


def make_classifier(name: str, random_state: int | None = 0) -> Any:
    """The scikit-learn estimator behind a name. The entropy tree stands in for the publications' C4.5 and C5.0."""
    check_choice("classifier", name, CLASSIFIERS)
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    return {
        "knn": KNeighborsClassifier(3),
        "svm": SVC(kernel="linear"),
        "naive_bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(criterion="entropy", random_state=random_state),
    }[name]


@dataclass
class _Normalizer:
    """Normalises the test samples once for all the panels of a fold."""

    training: Expression
    last: tuple[Expression, Matrix] | None = field(default=None)

    def columns(self, new: Expression, genes: np.ndarray) -> np.ndarray:
        if self.last is None or self.last[0] is not new:
            self.last = (new, self.training.normalize_new(new))
        values = self.last[1].columns(genes)
        return np.where(np.isnan(values), self.training.normalized.moments.mean[genes].astype(values.dtype), values)


@dataclass(frozen=True)
class EstimatorModel:
    genes: np.ndarray
    normalizer: _Normalizer
    mean: np.ndarray
    deviation: np.ndarray
    estimator: Any

    def read(self, new: Expression) -> Reading:
        values = (self.normalizer.columns(new, self.genes) - self.mean) / self.deviation
        predicted = self.estimator.predict(values)
        if hasattr(self.estimator, "predict_proba"):
            scores = self.estimator.predict_proba(values)
        elif hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(values)
        else:
            scores = np.eye(len(self.estimator.classes_))[predicted]
        return Reading(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, predicted, {})


@dataclass(frozen=True)
class EstimatorLearner:
    estimator: Any
    is_foreign: ClassVar[bool] = True

    def prepare(self, data: Data, excluded: np.ndarray) -> Callable[[np.ndarray], EstimatorModel]:
        return partial(self._fit, data, _Normalizer(data.expression))

    def _fit(self, data: Data, normalizer: _Normalizer, genes: np.ndarray) -> EstimatorModel:
        genes = np.sort(genes)  # as a selector's `transform` gives them
        values = data.without_covariates(data.expression.normalized.matrix.columns(genes, copies=6))
        mean = values.mean(0, dtype=float).astype(values.dtype)
        deviation = np.where(np.ptp(values, axis=0) > 0, values.std(0, dtype=float), 1).astype(values.dtype)
        return EstimatorModel(
            genes, normalizer, mean, deviation, clone(self.estimator).fit((values - mean) / deviation, data.y)
        )
