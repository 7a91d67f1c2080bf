"""The default method."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtri

from .._core.progress import tracked
from .._stats.order import comparable
from .._stats.separation import Separation, one_distance
from ._base import Choice, Selector, Task
from ._signal import HOPELESS, signal_p_value

_SEPARATED = 50  # d^2 at which the best linear rule errs on 1 sample in 5,000
_FEWEST_IF_SEPARATED = 3  # the best gene of thousands looks better than it is, and an assay can fail
_LEAST_GAIN = 0.03


def separation_for(task: Task, needed: np.ndarray, size: int) -> Separation:
    data, moments = task.data, task.data.logged.moments
    if data.design.covariates is not None:
        # The more a batch overlaps the classes, the less its removal can be trusted: part of it stays, as noise.
        removed = np.maximum(data.expression.normalized.moments.squares - moments.squares, 0)
        overlap = data.design.covariates.overlap(data.outcome.terms)
        moments = replace(moments, squares=moments.squares + overlap**2 * removed)
    return Separation(data.logged.matrix, data.y, moments, task.candidates, needed, size, data.caution)


def _ceiling(n_classes: int) -> int:
    return min(12 + 4 * (n_classes - 2), max(40, 2 * n_classes))


def _only_noise_is_left(task: Task, chosen: np.ndarray, next_gene: int) -> bool:
    """Each chosen gene is far beyond chance, the next is not, and the rest has no more good genes than noise has."""
    moments, k = task.data.logged.moments, len(task.data.classes.names)
    df = task.data.n_samples - k

    def n_beyond(genes: np.ndarray | list[int], n_by_chance: float) -> int:
        """How many of these have an F statistic that only so many of the candidates would reach by chance."""
        limit = fdtri(k - 1, df, 1 - min(1, n_by_chance / len(task.candidates)))
        return int((moments.between[genes] / (k - 1) > limit * moments.within[genes] / df).sum())

    if n_beyond(chosen, 0.01) < len(chosen) or n_beyond([next_gene], 0.05):
        return False
    return n_beyond(task.candidates, 10) < len(chosen) + 20


def _reason_to_stop(task: Task, genes: np.ndarray, now: np.ndarray, with_next: np.ndarray) -> str | None:
    """`genes` ends with the next one; `now` and `with_next` are d^2 by pair."""
    if now.min() >= _SEPARATED and len(genes) > _FEWEST_IF_SEPARATED:
        return "every pair of classes is separated"
    if one_distance(with_next) ** 2 < (1 + _LEAST_GAIN) * one_distance(now) ** 2:
        return f"the next gene would add less than {_LEAST_GAIN:.0%} to the squared separation"
    if _only_noise_is_left(task, genes[:-1], genes[-1]):
        return "the other genes look like noise"
    return None


@dataclass(eq=False, repr=False)
class PanelSelector(Selector):
    """The default: each gene is the one that adds most to the distance between the classes, given those before.

    The distance is Mahalanobis', with moderated variances and shrunken correlations, on log-like values; the pairs of
    classes that are still close count most. With ``n_genes=None`` it chooses the size from the training data, and
    no genes if a permutation test finds no sign of signal. See `Selector` for the parameters.
    """

    def _grow(self, task: Task, size: int) -> Choice:
        separation, panel, squared = separation_for(task, task.required, size), list[int](), np.zeros(0)
        required = task.among(separation.genes)
        steps = range(min(max(size, len(required)), len(separation.genes)))
        for step in tracked(steps, "Choosing genes", len(steps)):
            trials = separation.squared_if_added(panel)
            distances = comparable(one_distance(trials))
            distances[panel] = -1
            best = required[step] if step < len(required) else int(distances.argmax())
            may_stop = task.n_genes is None and step >= max(1, len(required))
            if may_stop and (
                reason := _reason_to_stop(task, separation.genes[[*panel, best]], squared, trials[:, best])
            ):
                return Choice(separation.genes[panel], reason)
            panel, squared = [*panel, best], trials[:, best]
        if task.n_genes is None:
            return Choice(separation.genes[panel], "reached the largest size that is chosen automatically")
        return Choice(separation.genes[panel])

    def _choose(self, task: Task) -> Choice:
        if task.n_genes is not None:
            return self._grow(task, task.n_genes)
        p_value = signal_p_value(task.data.outcome, task.data, task.candidates, self.random_state)
        if p_value > HOPELESS:
            return Choice(task.required, "found no signal", p_value=p_value)
        return replace(self._grow(task, _ceiling(len(task.data.classes.names))), p_value=p_value)
