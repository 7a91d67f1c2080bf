"""L1 logistic regression."""

from dataclasses import dataclass

from .._stats.lasso_path import Held, entry_order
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
        required = task.among(task.candidates)
        if task.data.given.matrix.array is None:
            places = entry_order(*streamed_input(task.data, task.candidates), task.size, required)
        else:
            values, y = solver_input(task.data, task.candidates)
            places = entry_order(Held(values), y, task.size, required)
        return Choice(task.candidates[places])
