"""The one procedure: normalise, select, fit. The fold loop runs it on training parts, a saved panel on all samples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data import Data
from .._data.studies import with_normalize
from ..selectors import Selector
from .clinical import ClinicalLearner, given_clinical
from .linear import LinearLearner
from .protocol import Learner, Model

ALL_GENES = "all"
_SIZE_PARAMETERS = ("k", "n_features_to_select", "max_features", "n_genes")


def _size_parameter(selector: Any) -> str | None:
    return next((name for name in _SIZE_PARAMETERS if name in selector.get_params(deep=False)), None)


def _told_of(learner: Learner, included: np.ndarray) -> Learner:
    """Our own model discounts the genes that were picked, and not those that were given."""
    if isinstance(learner, ClinicalLearner):
        return replace(learner, of_genes=replace(learner.of_genes, given=tuple(included)))
    return replace(learner, given=tuple(included)) if isinstance(learner, LinearLearner) else learner


@dataclass(frozen=True)
class Procedure:
    """One way to choose genes, at one or several sizes, and the learners that are fitted on each panel."""

    name: str
    selector: Any  # ours, any scikit-learn selector, or None for all genes
    sizes: tuple[int | None, ...]
    learners: Mapping[str, Learner]
    fixed_panels: list[np.ndarray] | None = None  # by size: genes that are not chosen anew
    uses_clinical: bool = False

    @classmethod
    def of(
        cls, name: str, selector: Any, sizes: tuple[int | None, ...], learners: Mapping[str, Learner]
    ) -> "Procedure":
        """A size of None keeps the selector's own."""
        if selector is None or (parameter := _size_parameter(selector)) is None:
            return cls(name, selector, (None,), learners)
        own = getattr(selector, parameter)
        own = int(own) if isinstance(own, int | np.integer) else None
        return cls(name, selector, tuple(dict.fromkeys(own if size is None else size for size in sizes)), learners)

    @property
    def is_foreign(self) -> bool:
        return self.selector is not None and not isinstance(self.selector, Selector)

    def check(self, data: Data) -> None:
        """Raise for bad parameters now, not in the first fold."""
        if isinstance(self.selector, Selector) and self.fixed_panels is None:
            unscreened = self.normalized(data if data.screen is None else replace(data, screen=None))
            for size in self.sizes:
                replace(self.selector, n_genes=size).task(unscreened)

    def normalized(self, data: Data) -> Data:
        """The data as this procedure sees it. A selector's own `normalize` holds for all of it."""
        normalize = self.selector.normalize if isinstance(self.selector, Selector) else "auto"
        data = data if normalize == "auto" else with_normalize(data, normalize)
        return given_clinical(data) if self.uses_clinical else data

    def listed(self, data: Data, parameter: str) -> np.ndarray:
        """The columns that the selector's `include` or `exclude` names."""
        genes = getattr(self.selector, parameter) if isinstance(self.selector, Selector) else None
        return data.expression.positions(genes, parameter)

    def panels(self, data: Data) -> list[np.ndarray]:
        """One for each size."""
        if self.fixed_panels is not None:
            return self.fixed_panels
        if self.selector is None:
            return [np.flatnonzero(data.screened)]
        if isinstance(self.selector, Selector):
            return self.selector.panels(data, self.sizes)
        return [self._foreign_panel(data, size) for size in self.sizes]

    def fitter(self, data: Data, learner: str) -> Callable[[np.ndarray], Model]:
        return _told_of(self.learners[learner], self.listed(data, "include")).prepare(
            data, self.listed(data, "exclude")
        )

    def _foreign_panel(self, data: Data, size: int | None) -> np.ndarray:
        genes = np.flatnonzero(data.screened)
        if len(genes) <= (size or 0):
            return genes
        selector = clone(self.selector)
        if size is not None:
            selector.set_params(**{str(_size_parameter(selector)): size})
        return genes[selector.fit(data.logged.matrix.columns(genes, copies=3), data.y).get_support()]
