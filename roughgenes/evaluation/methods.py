"""The methods under evaluation, and the panels that each gives on one training part."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._gate import Data
from ..selectors import Selector

ALL_GENES = "all"
_SIZE_PARAMETERS = ("k", "n_features_to_select", "max_features", "n_genes")


def _size_parameter(selector: Any) -> str | None:
    return next((name for name in _SIZE_PARAMETERS if name in selector.get_params(deep=False)), None)


@dataclass(frozen=True)
class Method:
    name: str
    selector: Any  # ours, any scikit-learn selector, or None for all genes
    sizes: tuple[int | None, ...]

    @classmethod
    def of(cls, name: str, selector: Any, sizes: tuple[int | None, ...]) -> "Method":
        """A size of None keeps the selector's own."""
        if selector is None or (parameter := _size_parameter(selector)) is None:
            return cls(name, selector, (None,))
        own = getattr(selector, parameter)
        own = int(own) if isinstance(own, int | np.integer) else None
        return cls(name, selector, tuple(dict.fromkeys(own if size is None else size for size in sizes)))

    def check(self, data: Data) -> None:
        """Raise for bad parameters now, not in the first fold."""
        if isinstance(self.selector, Selector):
            for size in self.sizes:
                replace(self.selector, n_genes=size).task(data)

    def panels(self, train: Data) -> list[np.ndarray]:
        """One for each size."""
        if self.selector is None:
            return [np.flatnonzero(train.screened)]
        if not isinstance(self.selector, Selector):
            return [self._foreign(train, size) for size in self.sizes]
        fixed = [size for size in self.sizes if size is not None and self.selector.nested]
        longest = replace(self.selector, n_genes=max(fixed)).choose(train).genes if fixed else np.zeros(0, int)
        return [
            longest[:size] if size in fixed else replace(self.selector, n_genes=size).choose(train).genes
            for size in self.sizes
        ]

    def _foreign(self, train: Data, size: int | None) -> np.ndarray:
        selector, genes = clone(self.selector), np.flatnonzero(train.screened)
        if len(genes) <= (size or 0):
            return genes
        if size is not None:
            selector.set_params(**{str(_size_parameter(selector)): size})
        return genes[selector.fit(train.logged.matrix.columns(genes, copies=3), train.y).get_support()]
