"""L1 logistic regression."""

from dataclasses import dataclass

from .._stats.lasso_path import entry_order
from ._base import Choice, Selector, Task
from ._fitting import solver_input


@dataclass(eq=False, repr=False)
class Lasso(Selector):
    """Genes in their order of entry on the path of L1 logistic regression; ten by default.

    Genes are standardised, and the model is multinomial for more than two classes. See `Selector` for the parameters.
    """

    def _choose(self, task: Task) -> Choice:
        values, y = solver_input(task.data, task.candidates)
        return Choice(task.candidates[entry_order(values, y, task.size, task.among(task.candidates))])
