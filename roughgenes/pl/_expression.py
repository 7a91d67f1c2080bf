"""The values of each gene by class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.columns import gene_columns, names_list
from .._anndata.selection import Selection, reopen
from ._canvas import add_legend, canvas
from ._plotted import Plotted, groups, in_order, jitter, selection_note, stacked
from ._samples import _classes, _highest_in, _note, _scale, _width
from ._stored import gene_names
from ._style import BLUE, DARK, GREY, N_STYLES, VERMILION, series_style
from ._text import set_names_on_x, set_names_on_y

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERCENTILES = {"low": 5, "first_quartile": 25, "median": 50, "third_quartile": 75, "high": 95}
_ROW_FILL = 0.85  # of a row's height
_RULE = "#e4e4e4"
_MOST_BOXES = 56
_MOST_BOXED_GENES = 12
_MOST_DOTS_IN_BOX = 150
_GENE_WIDTH = 0.8  # of the room between two genes, for the boxes of one


def _named_genes(adata: AnnData, genes: Any) -> np.ndarray:
    """By id, or else by symbol."""
    if not len(columns := gene_columns(adata, names_list(genes), "genes")):
        raise ValueError("genes is empty; name at least one.")
    return columns


def _percentiles(classes: list[tuple[str, np.ndarray]], values: np.ndarray, genes: list[str]) -> pd.DataFrame:
    """By class, and in it by gene."""
    found = np.hstack([np.percentile(values[rows], list(_PERCENTILES.values()), axis=0) for _, rows in classes])
    class_codes, gene_codes = np.indices((len(classes), len(genes))).reshape(2, -1)
    names = {"class": in_order([name for name, _ in classes], class_codes), "gene": in_order(genes, gene_codes)}
    return pd.DataFrame({**names, **dict(zip(_PERCENTILES, found, strict=True))})


def _plotted_rows(adata: AnnData, selection: Selection, genes: Any) -> Plotted:
    """A row for each gene, on its own scale, with the classes side by side: too many for a legend."""
    if genes is None:
        first_of_class = np.unique(_highest_in(selection, selection.genes, adata), return_index=True)[1]
        columns = selection.genes[first_of_class]
        note = _note(selection, len(columns), "The first gene that is highest in each class:")
    else:
        columns = _named_genes(adata, genes)
        note = selection_note(selection.record)
    values = selection.data.logged.matrix.columns(columns)
    table = _percentiles(_classes(adata, selection), values, gene_names(adata, columns))
    table = table.sort_values(["gene", "class"], ignore_index=True)
    row = table["gene"].cat.codes.to_numpy(int)
    least = table.groupby(row)["low"].min().to_numpy()
    most = table.groupby(row)["high"].max().to_numpy()
    span = np.where(most > least, most - least, 1)
    # Where they are drawn, with the rows counted from 0 at the top.
    places = pd.DataFrame(
        {name: row + _ROW_FILL * (0.5 - (table[name] - least[row]) / span[row]) for name in _PERCENTILES}
    )
    places["floor"] = row + _ROW_FILL / 2
    places["x"] = table["class"].cat.codes.to_numpy(int)
    places["is_highest"] = places["x"] == _highest_in(selection, columns, adata)[row]
    extras = {
        "places": places,
        "ranges": list(map("{:.1f} to {:.1f}".format, least, most)),
        "ranges_label": f"{_scale(selection)}: the range of each row",
    }
    return Plotted(table, "", "", note, extras)


def _plotted_boxes(adata: AnnData, selection: Selection, genes: Any) -> Plotted:
    """`x` is the place of the gene, from 0, and of the class beside it."""
    classes = _classes(adata, selection)
    if genes is None:
        columns = selection.genes[: min(max(1, _MOST_BOXES // len(classes)), _MOST_BOXED_GENES)]
        note = _note(selection, len(columns), "The first")
    else:
        columns = _named_genes(adata, genes)
        note = selection_note(selection.record)
    values = selection.data.logged.matrix.columns(columns)
    table = _percentiles(classes, values, gene_names(adata, columns))
    step = _GENE_WIDTH / len(classes)
    centres = np.arange(len(columns)) - _GENE_WIDTH / 2 + (np.arange(len(classes))[:, None] + 0.5) * step
    table["x"] = centres.ravel()
    dots = []
    for (_, rows), x in zip(classes, centres, strict=True):
        shown = rows if len(rows) <= _MOST_DOTS_IN_BOX else rows[:0]
        spread = x + 0.6 * step * jitter(len(shown))[:, None]
        dots.append(pd.DataFrame({"x": spread.ravel(), "value": values[shown].ravel()}))
    extras = {"dots": stacked("class", [name for name, _ in classes], dots), "box_width": 0.85 * step}
    return Plotted(table, "", _scale(selection), note, extras)


def plotted_expression(adata: AnnData, genes: Any, key: str | None) -> Plotted:
    selection = reopen(adata, key)
    are_many = len(selection.data.classes.names) > N_STYLES
    return (_plotted_rows if are_many else _plotted_boxes)(adata, selection, genes)


def _draw_rows(plotted: Plotted, classes: list[str], genes: list[str], ax: Axes | None) -> Axes:
    places = plotted.extras["places"]
    x = places["x"]
    colours = np.where(places["is_highest"], VERMILION, BLUE).tolist()
    with canvas(ax, _width(len(classes)), max(1.2, min(0.6 * len(genes), 4), 0.24 * len(genes))) as ax:
        ax.hlines(np.arange(len(genes)) + 0.5, -0.5, len(classes) - 0.5, color=_RULE, linewidth=0.6)
        ax.vlines(np.arange(len(classes)), -0.5, len(genes) - 0.5, color=_RULE, linewidth=0.3)
        # A box this small would not show at a glance where a gene is high; a bar up to the median does.
        ax.vlines(x, places["floor"], places["median"], colors=colours, linewidth=9, alpha=0.7)
        ax.vlines(x, places["low"], places["high"], color=GREY, linewidth=0.5)
        ax.vlines(x, places["first_quartile"], places["third_quartile"], color=DARK, linewidth=1)
        ax.plot(x, places["median"], "_", color=DARK, ms=8, mew=0.5)
        ax.set_xlim(-0.5, len(classes) - 0.5)
        ax.grid(False)
        set_names_on_x(ax, np.arange(len(classes)), classes)
        set_names_on_y(ax, genes)
        ranges = ax.secondary_yaxis("right")
        ranges.set_yticks(range(len(genes)), plotted.extras["ranges"], fontsize="x-small")
        ranges.set_ylabel(plotted.extras["ranges_label"])
        ranges.tick_params(length=0)
        plotted.set_texts(ax)
    return ax


def _draw_boxes(plotted: Plotted, classes: list[str], genes: list[str], ax: Axes | None) -> Axes:
    dots = dict(groups(plotted.extras["dots"], "class"))
    width = plotted.extras["box_width"]
    with canvas(ax, max(2.4, 0.3 * len(classes), len(genes) * (0.2 + 0.13 * len(classes))), 3.1) as ax:
        entries = []
        for index, (name, rows) in enumerate(groups(plotted.table, "class")):
            style = series_style(index)
            ax.vlines(rows["x"], rows["low"], rows["high"], color=style["color"], linewidth=0.8)
            bottom = rows["first_quartile"]
            boxes = ax.bar(
                rows["x"], rows["third_quartile"] - bottom, width, bottom, color=style["color"], alpha=0.35, lw=0
            )
            for box in boxes:
                box.sticky_edges.y.clear()  # type: ignore[union-attr]
            ax.scatter(dots[name]["x"], dots[name]["value"], s=5, color=style["color"], linewidths=0)
            entries.append((ax.plot(rows["x"], rows["median"], ls="", ms=6, mec="black", mew=0.6, **style)[0], name))
        for place in range(1, len(genes)):
            ax.axvline(place - 0.5, color=_RULE, linewidth=0.6)
        ax.set_xlim(-0.5, len(genes) - 0.5)
        set_names_on_x(ax, np.arange(len(genes)), genes)
        add_legend(ax, entries)
        plotted.set_texts(ax)
    return ax


def expression(adata: AnnData, *, genes: Any = None, key: str | None = None, ax: Axes | None = None) -> Axes:
    """Each gene's values by class: the median, the quartiles, and the 5th to 95th percentile.

    With more than 14 classes each gene has a row of bars up to the medians, and its highest class has its own colour.

    Parameters
    ----------
    adata
        An object on which `roughgenes.tl.select` has run.
    genes
        Ids or symbols. By default the first of the panel, as many as stay readable: 12 for two classes, 4 for 14;
        and with more classes, the first that is highest in each.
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
    >>> len(rg.pl.expression(adata).get_xticklabels())
    5
    """
    plotted = plotted_expression(adata, genes, key)
    draw = _draw_rows if "places" in plotted.extras else _draw_boxes
    return draw(plotted, list(plotted.table["class"].cat.categories), list(plotted.table["gene"].cat.categories), ax)
