"""What the fold loop and a saved panel ask of any model."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from .._data import Data, Expression


class Reading(NamedTuple):
    """What a model says of some samples."""

    scores: np.ndarray  # samples x classes, rising with belief in the class; one column for another outcome
    predicted: np.ndarray  # the code of the class, or NO_CALL
    checks: dict[str, np.ndarray]  # by sample: measures of how like the training samples it is


NO_CALL = -1


class Model(Protocol):
    def read(self, new: Expression) -> Reading:
        """Of samples that have the columns of the training data. Their outcomes are not at hand."""


class Learner(Protocol):
    #: Whether it runs code that the user passed.
    is_foreign: ClassVar[bool]

    @property
    def name(self) -> str | None:
        """That of `classifiers=`; None for an estimator of the user's own."""

    @property
    def gives_log_odds(self) -> bool:
        """Whether its scores are log-probabilities, but for a shift by sample. If not, they only rank."""

    def prepare(self, data: Data, excluded: np.ndarray) -> Callable[[np.ndarray], Model]:
        """A function from genes to the model on them. Panels of one training set share its work."""
