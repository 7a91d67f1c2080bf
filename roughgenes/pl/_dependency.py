"""The dependency as genes join the panel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from anndata import AnnData

from .. import get
from .._anndata.records import SELECTION, stored
from ._canvas import add_legend, canvas
from ._plotted import Plotted, in_order, selection_note
from ._stored import display_names
from ._style import BLUE, DARK
from ._text import set_names_on_x

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plotted_dependency(adata: AnnData, key: str | None) -> Plotted:
    record = stored(adata, SELECTION, key)
    panel = get.panel(adata, key=key)
    if "dependency" not in panel:
        raise ValueError(f"The dependency needs classes, but the outcome is {record['params']['outcome']}.")
    if panel.empty:
        raise ValueError(f"The panel is empty, so there is no dependency to plot: {record['stop_reason']}.")
    table = pd.DataFrame({"gene": in_order(display_names(panel.index, panel.get("symbol")))})
    for column in ("order", "dependency", "dependency_shuffled"):
        table[column] = panel[column].to_numpy()
    relation = f"Neighbours within {record['radius']:.2g}" if record["radius"] else "Neighbours have equal values"
    return Plotted(table, "Gene added", "Dependency", selection_note(record, relation))


def dependency(adata: AnnData, *, key: str | None = None, ax: Axes | None = None) -> Axes:
    """The share of samples with no neighbour of another class after each chosen gene, beside that for shuffled labels.

    Each shuffle chooses its own genes. Only the gap between the two lines means anything.

    Parameters
    ----------
    adata
        An object on which `roughgenes.tl.select` has run.
    key
        The ``key_added`` of `roughgenes.tl.select`.
    ax
        Draw here instead of in a new figure.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.select(rg.datasets.golub(), "label", n_genes=5, copy=True)
    >>> rg.pl.dependency(adata).get_ylabel()
    'Dependency'
    """
    plotted = plotted_dependency(adata, key)
    table = plotted.table
    steps = table["order"].to_numpy()
    with canvas(ax, max(3.6, min(0.4 * len(steps), 5), 0.15 * len(steps)), 2.8) as ax:
        (true,) = ax.plot(steps, table["dependency"], "o-", color=BLUE, markersize=5)
        (shuffled,) = ax.plot(steps, table["dependency_shuffled"], "s--", color=DARK, markersize=4, mfc="white")
        ax.set(xlim=(0.4, len(steps) + 0.6), ylim=(-0.04, 1.04))
        set_names_on_x(ax, steps, list(table["gene"]))
        add_legend(ax, [(true, "true labels"), (shuffled, "shuffled labels")])
        plotted.set_texts(ax)
    return ax
