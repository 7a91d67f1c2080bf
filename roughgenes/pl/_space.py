"""The samples in the space of the panel's genes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import rough
from .._anndata.selection import Selection, reopen
from ._canvas import RASTER_FROM, add_legend, canvas, scatter
from ._plotted import Plotted, groups, jitter, selection_note, stacked
from ._samples import _classes, _scale
from ._stored import gene_names
from ._style import GREY, series_style
from ._text import set_names_on_y

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES_BY_DOTS = 6
_MOST_SAMPLES = 5000  # the cost of the boundary is quadratic, and more dots would only hide each other


def _principal_plane(points: np.ndarray) -> tuple[np.ndarray, list[str]]:
    left, lengths, right = np.linalg.svd(points - points.mean(0), full_matrices=False)
    signs = np.where(right[:2].sum(1) < 0, -1, 1)  # LAPACK's choice of sign varies between machines
    shares = lengths**2 / ((lengths**2).sum() or 1)
    return left[:, :2] * lengths[:2] * signs, [f"PC{i + 1} of the panel ({shares[i]:.0%})" for i in range(2)]


def _thinned(y: np.ndarray) -> np.ndarray:
    """Every k-th sample of each class, which keeps at least one of it."""
    step = -(-len(y) // _MOST_SAMPLES)
    return np.sort(np.concatenate([np.flatnonzero(y == code)[::step] for code in np.unique(y)]))


def _boundary(selection: Selection, values: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """Of the samples shown: the scaled values, which are in the boundary, and the dependency in words."""
    data, places = selection.data, np.arange(values.shape[1])
    space = rough.with_neighbour_radius(rough.Space.min_max(values, data.y[shown], 0))
    in_boundary = rough.boundary(space, places)
    words = f"Dependency {1 - in_boundary.mean():.2f}"
    if np.isclose(space.radius, selection.record["radius"], rtol=0.1):  # not a reduct method's own relation
        words += f", shuffled {selection.record['panel']['dependency_shuffled'].iloc[-1]:.2f}"
    words += f", at radius {space.radius:.2g}"
    if len(shown) < data.n_samples:
        words += f", on {len(shown):,} of {data.n_samples:,} samples"
    return space.coordinates(places), in_boundary, words


def plotted_samples(adata: AnnData, key: str | None) -> Plotted:
    """With one gene, `y` is the place of the class, from 0, and a little to the side."""
    selection = reopen(adata, key)
    shown = _thinned(selection.data.y)
    values = selection.data.logged.matrix.columns(selection.genes)[shown]
    classes = _classes(adata, selection, shown)
    scaled, in_boundary, dependency = _boundary(selection, values, shown)
    n_genes = values.shape[1]
    if n_genes > 2:
        points, labels = _principal_plane(scaled)
    else:
        points = np.pad(values, [(0, 0), (0, 2 - n_genes)])
        scale = _scale(selection)
        labels = [f"{name} ({scale[0].lower()}{scale[1:]})" for name in gene_names(adata, selection.genes)]
    if n_genes == 1:
        labels.append("")
        for place, (_, rows) in enumerate(classes):
            points[rows, 1] = place + 0.6 * jitter(len(rows))
    ids = adata.obs_names[selection.inputs.rows][shown]
    samples = pd.DataFrame({"sample": ids, "x": points[:, 0], "y": points[:, 1], "boundary": in_boundary})
    table = stacked("class", [name for name, _ in classes], [samples.iloc[rows] for _, rows in classes])
    medians = None
    if n_genes > 1 and len(classes) > _MOST_CLASSES_BY_DOTS:
        medians = table.groupby("class", observed=True, as_index=False)[["x", "y"]].median()
    note = selection_note(selection.record, dependency)
    return Plotted(table, labels[0], labels[1], note, {"medians": medians, "is_one_gene": n_genes == 1})


def samples(adata: AnnData, *, key: str | None = None, ax: Axes | None = None) -> Axes:
    """The samples in the panel's space. Hollow ones are in the boundary: they have a neighbour of another class.

    One or two genes are shown as they are, more by two principal components. The boundary is found on all the genes,
    min-max scaled, at the radius within which the median sample has five others. More than 5,000 samples are thinned
    evenly.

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
    >>> rg.pl.samples(adata).get_xlabel()[:16]
    'PC1 of the panel'
    """
    plotted = plotted_samples(adata, key)
    classes = groups(plotted.table, "class")
    medians = plotted.extras["medians"]
    is_one_gene = plotted.extras["is_one_gene"]
    n = len(plotted.table)
    dots = {"s": np.clip(6000 / n, 6, 34), "rasterized": n > RASTER_FROM}
    with canvas(ax, 4.8, max(1.6, 0.3 * len(classes)) if is_one_gene else 4) as ax:
        entries = []
        for index, (name, rows) in enumerate(classes):
            style = series_style(index)
            points = rows[["x", "y"]].to_numpy()
            hollow = rows["boundary"].to_numpy()
            scatter(ax, points[~hollow], linewidths=0, alpha=0.85, **dots, **style)
            scatter(ax, points[hollow], facecolors="none", linewidths=1 if n < 500 else 0.4, **dots, **style)
            entries.append((ax.plot([], [], ls="", **style)[0], name))
            if medians is not None:
                ax.plot(medians["x"][index], medians["y"][index], ms=11, mec="black", **style)
        if is_one_gene:
            entries.clear()
            set_names_on_y(ax, [name for name, _ in classes])
        if medians is not None:
            entries.append((ax.plot([], [], "o", ms=10, color=GREY, mec="black")[0], "large: class median"))
        entries.append(
            (ax.plot([], [], "ko", mfc="none")[0], f"hollow: boundary ({plotted.table['boundary'].sum():,})")
        )
        add_legend(ax, entries)
        plotted.set_texts(ax)
    return ax
