"""Methods that weigh genes by a linear SVM."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from .._core.checks import check_count, check_size
from .._core.matrix import copied
from .._core.progress import Progress
from .._core.threads import blocks, run
from .._stats.order import best_first
from .._stats.ranks import wilcoxon
from ._base import Choice, Selector, Task
from ._fitting import cluster_genes, solver_input

_FINE_STEPS_FROM = 500


def _check_svm_size(n_samples: int, n_genes: int) -> None:
    job = f"A linear SVM on {n_samples:,} samples x {n_genes:,} genes"
    check_size(job, n_bytes=48 * n_samples**2, operations=n_samples**2 * (n_genes + 20 * n_samples))


def _gram(genes: np.ndarray) -> np.ndarray:
    gram = np.zeros((genes.shape[1], genes.shape[1]))
    pieces = blocks(len(genes), min(2048, 2**35 // gram.size))  # short enough to be interrupted
    for wave in blocks(len(pieces), 4):
        gram += sum(run(lambda some: genes[some].T @ genes[some], pieces[wave]))
    return gram


def _squared_weights(genes: np.ndarray, gram: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`genes` has one in each row. With more classes, the weights of each class against the rest are summed."""
    dual = np.zeros((y.max() + 1 if y.max() > 1 else 1, len(y)), np.float32)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for c, row in enumerate(dual):
            model = SVC(kernel="precomputed", random_state=0).fit(gram, y == c)
            row[model.support_] = model.dual_coef_[0]
    return ((genes @ dual.T) ** 2).sum(1)


@dataclass(eq=False, repr=False)
class SVMRFE(Selector):
    """Recursive elimination by a linear SVM (C = 1) on standardised genes; ten genes by default.

    Each step drops the third of the genes with the smallest squared weights, and from 500 genes on a tenth.

    Parameters
    ----------
    n_genes, include, exclude, outcome, normalize, n_jobs, random_state
        As in `Selector`.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> selector = rg.selectors.SVMRFE(3).fit(adata.X, adata.obs["label"])
    >>> adata.var_names[selector.order_].tolist()
    ['X95735_at', 'M27891_at', 'U50136_rna1_at']
    """

    def _choose(self, task: Task) -> Choice:
        _check_svm_size(task.data.n_samples, len(task.candidates))
        values, y = solver_input(task.data, task.candidates)
        genes = copied(values.T, np.float32)
        left = task.candidates
        dropped = []
        gram = _gram(genes)
        with Progress("Dropping genes", len(left)) as progress:
            while len(left) > max(1, len(task.required)):
                weights = _squared_weights(genes, gram, y)
                weights[np.isin(left, task.required)] = np.inf
                order = best_first(weights)
                n = len(left)
                n_kept = max(n - n // 3, _FINE_STEPS_FROM) if n > _FINE_STEPS_FROM else n - max(1, n // 10)
                kept = np.sort(order[:n_kept])
                lost = order[n_kept:]
                dropped.append(left[lost])
                # Subtracting is cheaper; among the last genes, its rounding would add up.
                gram = gram - _gram(genes[lost]) if n_kept > _FINE_STEPS_FROM else _gram(genes[kept])
                genes, left = genes[kept], left[kept]
                progress.reached(len(task.candidates) - n_kept)
        return Choice(task.top(np.concatenate([left, *dropped[::-1]])))


@dataclass(eq=False, repr=False, kw_only=True)
class Weight(Selector):
    """Wilcoxon preselection, K-means into ``n_genes`` clusters, then each cluster's heaviest gene in a linear SVM.

    Parameters
    ----------
    n_genes, include, exclude, outcome, normalize, n_jobs, random_state
        As in `Selector`.
    n_preselected
        Genes kept by Wilcoxon weight; at least twice ``n_genes``.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> selector = rg.selectors.Weight(3).fit(adata.X, adata.obs["label"])
    >>> adata.var_names[selector.order_].tolist()
    ['U82759_at', 'D86967_at', 'L09209_s_at']
    """

    n_preselected: int = 200
    nested: ClassVar[bool] = False

    def _check_parameters(self) -> None:
        check_count("n_preselected", self.n_preselected)

    def _choose(self, task: Task) -> Choice:
        data = task.data
        n_preselected = max(self.n_preselected, 2 * task.size)
        _check_svm_size(data.n_samples, n_preselected)
        # Wilcoxon weights often tie, and K-means follows the order of the pool: SNR settles it, not the column.
        by_snr = task.candidates[best_first(data.snr[task.candidates])]
        pool = by_snr[best_first(wilcoxon(data.given.matrix, data.y)[by_snr], n_preselected)]
        values, y = solver_input(data, pool)
        order = best_first(_squared_weights(values.T, _gram(values.T), y))
        _, first = np.unique(cluster_genes(values, task.size, self.random_state)[order], return_index=True)
        leaders = np.sort(first)
        return Choice(task.top(pool[np.concatenate([order[leaders], np.delete(order, leaders)])]))
