"""The dependency as genes join the panel."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from .. import get
from .._anndata.records import SELECTION, stored
from ._canvas import add_legend, canvas
from ._stored import display_names
from ._style import BLUE, DARK
from ._text import set_names_on_x, set_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def dependency(adata: AnnData, *, key: str | None = None, ax: Axes | None = None) -> Axes:
    """The share of samples with no neighbour of another class after each chosen gene, beside that for shuffled labels.

    Each shuffle chooses its own genes. Only the gap between the two lines means anything.

    Parameters
    ----------
    key
        The ``key_added`` of `roughgenes.tl.select`.
    ax
        Draw here instead of in a new figure.
    """
    record, panel = stored(adata, SELECTION, key), get.panel(adata, key=key)
    if "dependency" not in panel:
        raise ValueError(f"The dependency needs classes, but the outcome is {record['params']['outcome']}.")
    if panel.empty:
        raise ValueError(f"The panel is empty, so there is no dependency to plot: {record['stop_reason']}.")
    steps = panel["order"].to_numpy()
    with canvas(ax, max(3.6, min(0.4 * len(steps), 5), 0.15 * len(steps)), 2.8) as ax:
        (true,) = ax.plot(steps, panel["dependency"], "o-", color=BLUE, markersize=5)
        (shuffled,) = ax.plot(steps, panel["dependency_shuffled"], "s--", color=DARK, markersize=4, mfc="white")
        ax.set(xlim=(0.4, len(steps) + 0.6), ylim=(-0.04, 1.04), xlabel="Gene added", ylabel="Dependency")
        set_names_on_x(ax, steps, display_names(panel.index, panel.get("symbol")))
        add_legend(ax, [(true, "true labels"), (shuffled, "shuffled labels")])
        relation = f"Neighbours within {record['radius']:.2g}" if record["radius"] else "Neighbours have equal values"
        set_note(ax, f"{relation}. {record['warning']}" if record["warning"] else relation)
    return ax
