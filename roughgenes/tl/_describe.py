"""What is said of each gene of a panel: the classes it parts, and the dependency after it."""

import numpy as np
import pandas as pd

from .._gate import Data
from ..rough import Space, dependency_curve, with_neighbour_radius
from ..scores.order import by_first_appearance, canonical_samples, evenly_spaced
from ..scores.permutations import shuffled_labels
from ..selectors._base import Choice

_MOST_SAMPLES = 1000  # the curve only describes the panel, and its cost is quadratic


def shuffled_curve(space: Space, subjects: np.ndarray | None, n_shuffles: int, random_state: int | None) -> np.ndarray:
    """The mean dependency after each gene of `space` when the labels are shuffled."""
    order, rng, curves = canonical_samples(space.values), np.random.default_rng(random_state), []
    subjects = None if subjects is None else by_first_appearance(subjects[order])
    for _ in range(n_shuffles):
        y = np.empty_like(space.y)
        y[order] = shuffled_labels(space.y[order], subjects, rng)
        curves.append(dependency_curve(space.with_labels(y), np.arange(len(space.unit))))
    return np.mean(curves, axis=0)


def shuffled_dependency(space: Space, data: Data, random_state: int | None) -> float:
    return float(shuffled_curve(space, data.subjects, 10 if len(data.y) <= 2000 else 1, random_state)[-1])


def dependency_columns(data: Data, choice: Choice, random_state: int | None) -> tuple[dict[str, np.ndarray], float]:
    """In a reduct method's own relation; otherwise on min-max scaled logs, at a radius from the samples."""
    if not len(choice.genes):
        return {"dependency": np.zeros(0), "dependency_shuffled": np.zeros(0)}, np.nan
    space = choice.space or Space.min_max(data.logged.matrix.columns(choice.genes), data.y, 0)
    rows, genes = np.sort(evenly_spaced(canonical_samples(space.values), _MOST_SAMPLES)), np.arange(len(choice.genes))
    some = space.of_samples(rows)
    if choice.space is None:
        space = some = with_neighbour_radius(some)
    shuffled = shuffled_curve(some, None if data.subjects is None else data.subjects[rows], 5, random_state)
    return {"dependency": dependency_curve(space, genes), "dependency_shuffled": shuffled}, float(space.radius)


def direction_columns(data: Data, genes: np.ndarray, reference: str) -> pd.DataFrame:
    """Each gene parts the classes at the widest gap between their means."""
    means, names, rows = data.logged.moments.means[:, genes], np.array(data.classes), []
    for of_gene in means.T:
        ordered = np.sort(of_gene)
        higher = of_gene > ordered[np.diff(ordered).argmax()]
        direction = "down" if higher[data.classes.index(reference)] else "up"
        rows.append((", ".join(names[higher]), ", ".join(names[~higher]), direction))
    return pd.DataFrame(rows, columns=["higher_in", "lower_in", "direction"], dtype="category")
