"""L1 logistic regression."""

from dataclasses import dataclass

from .._stats.lasso_logistic import LogisticFit
from .._stats.lasso_path import entry_order
from .._stats.standardised import Held, Streamed
from ._base import Choice, Selector, Task
from ._fitting import solver_input, streamed_input


@dataclass(eq=False, repr=False)
class Lasso(Selector):
    """Genes in their order of entry on the path of L1 logistic regression; ten by default.

    Genes are standardised, and the model is multinomial for more than two classes.

    Parameters
    ----------
    n_genes, include, exclude, outcome, normalize, n_jobs, random_state
        As in `Selector`.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> selector = rg.selectors.Lasso(3).fit(adata.X, adata.obs["label"])
    >>> adata.var_names[selector.order_].tolist()
    ['M27891_at', 'X95735_at', 'X74262_at']
    """

    def _choose(self, task: Task) -> Choice:
        values: Held | Streamed
        if task.data.given.matrix.array is None:
            values, y = streamed_input(task.data, task.candidates)
        else:
            dense, y = solver_input(task.data, task.candidates)
            values = Held(dense)
        return Choice(task.candidates[entry_order(values, LogisticFit(y), task.size, task.among(task.candidates))])
