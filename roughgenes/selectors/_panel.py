"""The default method."""

from dataclasses import dataclass

import numpy as np

from .._gate import Data
from ._base import Choice, Selector, Task


class Separation:
    def __init__(self, data: Data, genes: np.ndarray) -> None:
        moments = data.logged.moments
        self.residuals = (data.logged.matrix.columns(genes) - moments.means[:, genes][data.y]).astype(np.float32)
        self.dof = len(data.y) - len(data.classes)
        sd = np.sqrt(moments.within[genes] / self.dof)
        self.sd, unit = sd + 1e-9, sd + 0.3 * np.median(sd) + 1e-9
        a, b = np.triu_indices(len(data.classes), 1)
        self.left = (moments.means[a] - moments.means[b])[:, genes] / unit
        self.variance, self.squared, self.factors = np.ones(len(genes)), np.zeros(len(a)), []  # type: ignore

    def losses(self) -> np.ndarray:
        return np.exp(-(self.squared[:, None] + self.left**2 / np.maximum(self.variance, 1e-9)) / 8).sum(0)

    def add(self, g: int) -> None:
        column = 0.4 * (self.residuals[:, g] @ self.residuals) / self.dof / self.sd / self.sd[g]
        column[g] = 1
        factor = (column - sum(f * f[g] for f in self.factors)) / np.sqrt(self.variance[g])
        step = self.left[:, g] / np.sqrt(self.variance[g])
        self.squared, self.left = self.squared + step**2, self.left - np.outer(step, factor)
        self.variance = self.variance - factor**2
        self.factors.append(factor)


@dataclass(eq=False, repr=False)
class PanelSelector(Selector):
    """The default method."""

    def _choose(self, task: Task) -> Choice:
        separation, chosen, required = Separation(task.data, task.candidates), [], task.among(task.candidates)  # type: ignore
        for step in range(task.size):
            losses = separation.losses()
            losses[chosen] = np.inf
            chosen.append(required[step] if step < len(required) else int(losses.argmin()))
            separation.add(chosen[-1])
        return Choice(task.candidates[chosen])
