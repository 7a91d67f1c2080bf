"""The heat map of the panel's genes, and what it shares with the other plots of the samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.columns import names_list, obs_column
from .._anndata.outcomes import ordered_classes
from .._anndata.selection import Selection, reopen
from .._data.studies import kind_of
from ._bars import Bar, bars_of, sorted_by
from ._canvas import add_legend, canvas
from ._plotted import Note, Plotted, groups, in_order, selection_note, stacked
from ._stored import gene_names
from ._text import set_names_on_x, set_names_on_y, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCALES = {
    "counts": "log2 normalised count",
    "intensities": "arcsinh intensity",
    "log": "Expression",
    "ct": "Reversed Ct",  # higher is more
    "ranks": "Rank within the sample",
}
_POOLED_SCALE = "Expression on the studies' common scale"
_Z_LIMIT = 2.5
_BAR_HEIGHT = 0.7  # of a row
_COLOUR_SCALE_INCHES = 0.9  # with its label
_FEW_CLASSES = 5
_MOST_HEATMAP_GENES = 150  # their names fill two pages
_MOST_STRIPS = 300  # of samples, across the whole heat map
_MOST_STRIPS_OF_FEW = 600  # in each class, if they are few: more than its pixels
_N_COLOURS = 11  # samples of the colour map, for those who draw without matplotlib


def _classes(
    adata: AnnData, selection: Selection, among: np.ndarray | slice = slice(None)
) -> list[tuple[str, np.ndarray]]:
    """Each class's name and samples, in the order of the label column's categories."""
    labels, data = adata.obs[selection.record["params"]["groupby"]], selection.data
    names = ordered_classes(labels, data.classes)
    return [(shortened(name), np.flatnonzero(data.y[among] == data.classes.names.index(name))) for name in names]


def _scale(selection: Selection) -> str:
    """That which the classifiers see."""
    kind = kind_of(selection.data)
    is_pooled = "study" in selection.record["params"] and kind != "ranks"
    name = _POOLED_SCALE if is_pooled else _SCALES[kind]
    return name if selection.data.design.covariates is None else f"{name}, less covariates"


def _highest_in(selection: Selection, genes: np.ndarray, adata: AnnData) -> np.ndarray:
    """By gene: where the class in which it is highest stands among those that are drawn."""
    classes = selection.data.classes
    names = ordered_classes(adata.obs[selection.record["params"]["groupby"]], classes)
    codes = [classes.names.index(name) for name in names]
    return selection.data.logged.moments.means[:, genes][codes].argmax(0)


def _note(selection: Selection, n_shown: int, which: str) -> Note:
    n_genes = len(selection.genes)
    return selection_note(selection.record, f"{which} {n_shown} of {n_genes:,} genes" if n_shown < n_genes else "")


def _width(n_classes: int) -> float:
    """In inches. Many names stand upright, and need less room each."""
    return max(5, min(0.45 * n_classes, 7), 0.19 * n_classes)


def _strips(z: np.ndarray, most: int) -> np.ndarray:
    """Means of neighbouring samples. A picture with fewer pixels than samples would show only some of them."""
    return z if len(z) <= most else np.array([part.mean(0) for part in np.array_split(z, most)])


def _cells(start: float, width: float, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Of strips x rows that fill this part of the x axis: each cell's row, centre and width."""
    strips, rows = np.indices(shape[:2]).reshape(2, -1)
    return {"row": rows, "x": start + (strips + 0.5) * width / shape[0], "width": np.full(len(rows), width / shape[0])}


def _bar_cells(bars: list[Bar], rows: np.ndarray, start: float, width: float) -> pd.DataFrame:
    colours = np.stack([bar.colours[rows] for bar in bars], axis=1)
    channels = dict(zip(("red", "green", "blue"), colours.reshape(-1, 3).T, strict=True))
    return pd.DataFrame({**_cells(start, width, colours.shape), **channels})


def plotted_heatmap(adata: AnnData, annotate: Any, cmap: Any, key: str | None) -> Plotted:
    """Rows count from 0 at the top, with the bars first."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    selection = reopen(adata, key)
    bars = bars_of([obs_column(adata, name, "annotate")[selection.inputs.rows] for name in names_list(annotate)])
    classes = [(name, sorted_by(bars, rows)) for name, rows in _classes(adata, selection)]
    genes = selection.genes[:_MOST_HEATMAP_GENES]
    are_many = len(classes) > _FEW_CLASSES
    if are_many:
        genes = genes[np.argsort(_highest_in(selection, genes, adata), kind="stable")]
    values = selection.data.logged.matrix.columns(genes).astype(float)
    z = (values - values.mean(0)) / np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)
    sizes = [len(rows) for _, rows in classes]
    widths = np.ones(len(classes)) if are_many else np.maximum(sizes, 0.7 * len(z) / len(classes))
    gap = min(0.006 * widths.sum(), 0.08 * widths.min())
    starts = np.cumsum(widths + gap) - widths - gap
    most_strips = max(1, _MOST_STRIPS // len(classes)) if are_many else _MOST_STRIPS_OF_FEW
    names = [f"{name} ({len(rows):,})" for name, rows in classes]
    blocks = [(rows, start, width) for (_, rows), start, width in zip(classes, starts, widths, strict=True)]
    cells = []
    for rows, start, width in blocks:
        strips = _strips(z[rows], most_strips)
        cells.append(pd.DataFrame({**_cells(start, width, strips.shape), "z": strips.ravel()}))
    table = stacked("class", names, cells)
    symbols = gene_names(adata, genes)
    table.insert(1, "gene", in_order(symbols, table["row"]))
    table["row"] += len(bars)
    extras = {
        "classes": pd.DataFrame({"name": names, "start": starts, "width": widths}),
        "rows": [*(bar.name for bar in bars), *symbols],
        "bars": stacked("class", names, [_bar_cells(bars, *block) for block in blocks]) if bars else None,
        "bar_legend": pd.DataFrame([entry for bar in bars for entry in bar.entries], columns=["colour", "name"]),
        "colours": [to_hex(colour) for colour in colormaps.get_cmap(cmap)(np.linspace(0, 1, _N_COLOURS))],
        "z_limit": _Z_LIMIT,
    }
    return Plotted(table, "", "", _note(selection, len(genes), "The first"), extras)


def heatmap(
    adata: AnnData, *, annotate: Any = None, cmap: Any = "RdBu_r", key: str | None = None, ax: Axes | None = None
) -> Axes:
    """The standardised panel genes, by samples grouped by class.

    With up to five classes, genes are in the order of choice, and small classes are drawn wider. With more, each class
    has the same width, and genes are grouped by the class in which they are highest. Neighbouring samples are averaged
    where they would not fit. The first 150 genes are shown. Genes chosen on these samples always show a pattern here,
    even in noise.

    Parameters
    ----------
    adata
        An object on which `roughgenes.tl.select` has run.
    annotate
        Columns of ``obs``, such as batch and sex, to show as bars above. Each class's samples are sorted by them.
    cmap
        A diverging matplotlib colour map.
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
    >>> [label.get_text() for label in rg.pl.heatmap(adata).get_xticklabels()]
    ['ALL (27)', 'AML (11)']
    """
    from matplotlib.patches import Patch

    plotted = plotted_heatmap(adata, annotate, cmap, key)
    classes = plotted.extras["classes"]
    n_rows = len(plotted.extras["rows"])
    n_bars = plotted.table["row"].min()
    bars = dict(groups(plotted.extras["bars"], "class")) if n_bars else {}
    colours: dict[str, Any] = {"cmap": cmap, "vmin": -_Z_LIMIT, "vmax": _Z_LIMIT, "interpolation": "nearest"}
    height = max(1, min(0.26 * n_rows, 3.6), 0.15 * n_rows)
    ends = classes["start"] + classes["width"]
    with canvas(ax, _width(len(classes)), height) as ax:
        for (name, cells), start, end in zip(groups(plotted.table, "class"), classes["start"], ends, strict=True):
            z = cells["z"].to_numpy().reshape(-1, n_rows - n_bars).T
            extent = (start, end, n_rows - 0.5, n_bars - 0.5)
            image = ax.imshow(z, extent=extent, aspect="auto", origin="upper", **colours)
            for place in range(n_bars):
                bar = bars[name][["red", "green", "blue"]].to_numpy()[None, place::n_bars]
                extent = (start, end, place + _BAR_HEIGHT / 2, place - _BAR_HEIGHT / 2)
                ax.imshow(bar, extent=extent, aspect="auto", interpolation="nearest")
        ax.set_xlim(0, ends.max())
        ax.spines[:].set_visible(False)
        ax.grid(False)
        set_names_on_x(ax, classes["start"] + classes["width"] / 2, list(classes["name"]))
        set_names_on_y(ax, plotted.extras["rows"])
        if n_bars:
            entries = [(Patch(color=colour), name) for colour, name in plotted.extras["bar_legend"].to_numpy()]
            add_legend(ax, entries, indent=_COLOUR_SCALE_INCHES)
        bar_height = min(1, 1.5 / height)
        scale = ax.inset_axes((1.025, 1 - bar_height, min(0.025, 0.15 / _width(len(classes))), bar_height))
        ax.figure.colorbar(image, cax=scale, label="z-score", extend="both", ticks=[-2, 0, 2])
        plotted.set_texts(ax)
    return ax
