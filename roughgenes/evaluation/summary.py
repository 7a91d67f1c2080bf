"""What the folds add up to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._gate import Data
from .folds import Fold
from .methods import Method
from .splits import Split, units_of
from .uncertainty import AUC_VARIANCE, Resampling

OWN_SIZE = 0  # stands for n_genes=None in stored tables


def resampling_of(data: Data, splits: Sequence[Split]) -> Resampling:
    sample = np.concatenate([test for _, test in splits])
    n_train = np.mean([len(np.unique(train)) for train, _ in splits]) if len(splits) > 1 else np.inf
    return Resampling(
        data.y[sample], units_of(data)[sample], sample, float(n_train), max(0.0, 1 - float(n_train) / len(data.y))
    )


def _auc(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """By row: the mean AUC of each class against the rest."""
    member = np.eye(scores.shape[2])[truth]
    sizes = member.sum(0)
    wins = (rankdata(scores, axis=1) * member).sum(1) - sizes * (sizes + 1) / 2
    return (wins / (sizes * (len(truth) - sizes))).mean(1)


def mean_auc(folds: Sequence[Fold], truths: Sequence[np.ndarray]) -> np.ndarray:
    """Fold by fold, since scores of different models are not on one scale; pooled if a fold lacks a class."""
    n_classes = folds[0].scores.shape[2]
    if all(len(np.unique(truth)) == n_classes for truth in truths):
        return np.mean([_auc(fold.scores, truth) for fold, truth in zip(folds, truths, strict=True)], axis=0)
    return _auc(np.concatenate([fold.scores for fold in folds], axis=1), np.concatenate(truths))


def stability(panels: Sequence[np.ndarray], n_candidates: int) -> float:
    """Nogueira, Sechidis and Brown (2018): 1 if every fold picks the same genes, about 0 if they pick at random."""
    times, n_folds = np.unique(np.concatenate(panels), return_counts=True)[1], len(panels)
    share = times.sum() / n_folds / n_candidates
    if n_folds < 2 or not 0 < share < 1:
        return np.nan
    variance = (times * (n_folds - times)).sum() / (n_folds * (n_folds - 1) * n_candidates)
    return float(1 - variance / (share * (1 - share)))


def _rows(methods: Sequence[Method], n_candidates: int) -> list[tuple[Method, int]]:
    return [
        (method, n_candidates if method.selector is None else size or OWN_SIZE)
        for method in methods
        for size in method.sizes
    ]


def summary_table(
    data: Data, splits: Sequence[Split], folds: Sequence[Fold], methods: Sequence[Method], classifiers: Sequence[str]
) -> pd.DataFrame:
    n_candidates, rows = data.raw.n_genes if data.mask is None else int(data.mask.sum()), []
    for index, (method, size) in enumerate(_rows(methods, n_candidates)):
        panels = [fold.panels[index] for fold in folds]
        lengths = np.array([len(panel) for panel in panels])
        steady = np.nan if method.selector is None else stability(panels, n_candidates)
        rows += [(method.name, size, name, steady, lengths.mean(), (lengths == 0).sum()) for name in classifiers]
    table = pd.DataFrame(rows, columns=["method", "n_genes", "classifier", "stability", "mean_genes", "empty_folds"])

    resampling, measures = resampling_of(data, splits), {}
    correct = (np.hstack([fold.predicted for fold in folds]) == resampling.truth).astype(float)
    auc = mean_auc(folds, [data.y[test] for _, test in splits])
    for name, weights in [("accuracy", resampling.plain), ("balanced_accuracy", resampling.balanced)]:
        measures[name] = np.round(correct @ weights, 12), resampling.effective_size(correct, weights)
    measures["auc"] = auc, measures["balanced_accuracy"][1] / AUC_VARIANCE
    columns: dict[str, np.ndarray] = {}
    for name, (value, effective_size) in measures.items():
        chance = 0.5 if name == "auc" else 1 / len(data.classes)
        low, high = resampling.interval(value, effective_size, chance, table["stability"].to_numpy())
        columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return pd.concat([table.iloc[:, :3], pd.DataFrame(columns), table.iloc[:, 3:]], axis=1)


def frequency_table(data: Data, folds: Sequence[Fold], methods: Sequence[Method]) -> pd.DataFrame:
    """The share of folds that chose each gene, for the genes chosen at all."""
    rows = []
    for index, (method, size) in enumerate(_rows(methods, 0)):
        if method.selector is not None:
            genes, times = np.unique(np.concatenate([fold.panels[index] for fold in folds]), return_counts=True)
            rows += [(method.name, size, genes[i], times[i] / len(folds)) for i in np.argsort(-times, kind="stable")]
    table = pd.DataFrame(rows, columns=["method", "n_genes", "column", "frequency"])
    return table.astype({"method": "category", "n_genes": int, "column": int, "frequency": float})
