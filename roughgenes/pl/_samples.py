"""Plots of the samples on the panel's genes, on the scale that the classifiers see."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from .. import rough
from .._anndata.columns import gene_columns, names_list, obs_column
from .._anndata.outcomes import ordered_classes
from .._anndata.selection import Selection, reopen
from ._bars import bars_of, sorted_by
from ._canvas import RASTER_FROM, add_legend, canvas, scatter
from ._stored import gene_names
from ._style import BLUE, DARK, GREY, N_STYLES, VERMILION, series_style
from ._text import PLAIN, set_names_on_x, set_names_on_y, set_note, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCALES = {"counts": "log2 normalised count", "intensities": "arcsinh intensity", "log": "Expression"}
_Z_LIMIT = 2.5
_BAR_HEIGHT = 0.7  # of a row
_COLOUR_SCALE_INCHES = 0.9  # with its label
_FEW_CLASSES = 5
_MOST_HEATMAP_GENES = 150  # their names fill two pages
_MOST_STRIPS = 300  # of samples, across the whole heat map
_PERCENTILES = (5, 25, 50, 75, 95)
_ROW_FILL = 0.85  # of a row's height
_RULE = "#e4e4e4"
_MOST_BOXES = 56
_MOST_BOXED_GENES = 12
_MOST_DOTS_IN_BOX = 150
_MOST_CLASSES_BY_DOTS = 6
_MOST_SAMPLES = 5000  # the cost of the boundary is quadratic, and more dots would only hide each other


def _classes(
    adata: AnnData, selection: Selection, among: np.ndarray | slice = slice(None)
) -> list[tuple[str, np.ndarray]]:
    """Each class's name and samples, in the order of the label column's categories."""
    labels, data = adata.obs[selection.record["params"]["groupby"]], selection.data
    names = ordered_classes(labels, data.classes)
    return [(shortened(name), np.flatnonzero(data.y[among] == data.classes.names.index(name))) for name in names]


def _scale(selection: Selection) -> str:
    return _SCALES[selection.data.expression.kind] + (
        "" if selection.data.design.covariates is None else ", less covariates"
    )


def _jitter(n: int) -> np.ndarray:
    """Evenly scattered in (-0.5, 0.5), and the same on every run."""
    return (0.5 + np.arange(n) * (5**0.5 - 1) / 2) % 1 - 0.5


def _highest_in(selection: Selection, genes: np.ndarray, adata: AnnData) -> np.ndarray:
    """By gene: where the class in which it is highest stands among those that are drawn."""
    classes = selection.data.classes
    names = ordered_classes(adata.obs[selection.record["params"]["groupby"]], classes)
    codes = [classes.names.index(name) for name in names]
    return selection.data.logged.moments.means[:, genes][codes].argmax(0)


def _note(selection: Selection, n_shown: int, which: str) -> str:
    n_genes = len(selection.genes)
    cut = f"{which} {n_shown} of {n_genes:,} genes. " if n_shown < n_genes else ""
    return cut + selection.record["warning"]


def _strips(z: np.ndarray, most: int) -> np.ndarray:
    """Means of neighbouring samples. A picture with fewer pixels than samples would show only some of them."""
    return z if len(z) <= most else np.array([part.mean(0) for part in np.array_split(z, most)])


def heatmap(
    adata: AnnData, *, annotate: Any = None, cmap: Any = "RdBu_r", key: str | None = None, ax: Axes | None = None
) -> Axes:
    """The standardised panel genes, by samples grouped by class.

    With up to five classes, genes are in the order of choice, and small classes are drawn wider. With more, each class
    has the same width, genes are grouped by the class in which they are highest, and neighbouring samples are averaged
    where they would not fit. The first 150 genes are shown. Genes chosen on these samples always show a pattern here,
    even in noise.

    Parameters
    ----------
    adata
        The object after `roughgenes.tl.select`.
    annotate
        Columns of ``obs``, such as batch and sex, to show as bars above. Each class's samples are sorted by them.
    cmap
        A diverging matplotlib colour map.
    key
        The ``key_added`` of `roughgenes.tl.select`.
    ax
        Draw here instead of in a new figure.
    """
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
    n_rows = len(bars) + len(genes)
    height = max(1, min(0.26 * n_rows, 3.6), 0.15 * n_rows)
    with canvas(ax, _width(len(classes)), height) as ax:
        for (_, rows), start, width in zip(classes, starts, widths, strict=True):
            shown = _strips(z[rows], max(1, _MOST_STRIPS // len(classes))) if are_many else z[rows]
            extent = (start, start + width, n_rows - 0.5, len(bars) - 0.5)
            colours: dict[str, Any] = {"cmap": cmap, "vmin": -_Z_LIMIT, "vmax": _Z_LIMIT, "interpolation": "nearest"}
            image = ax.imshow(shown.T, extent=extent, aspect="auto", origin="upper", **colours)
            for place, bar in enumerate(bars):
                extent = (start, start + width, place + _BAR_HEIGHT / 2, place - _BAR_HEIGHT / 2)
                ax.imshow(bar.colours[None, rows], extent=extent, aspect="auto", interpolation="nearest")
        ax.set_xlim(0, starts[-1] + widths[-1])
        ax.spines[:].set_visible(False)
        ax.grid(False)
        set_names_on_x(ax, starts + widths / 2, [f"{name} ({len(rows):,})" for name, rows in classes])
        set_names_on_y(ax, [*(bar.name for bar in bars), *gene_names(adata, genes)])
        if bars:
            add_legend(ax, [entry for bar in bars for entry in bar.entries], indent=_COLOUR_SCALE_INCHES)
        bar_height = min(1, 1.5 / height)
        scale = ax.inset_axes((1.025, 1 - bar_height, min(0.025, 0.15 / _width(len(classes))), bar_height))
        ax.figure.colorbar(image, cax=scale, label="z-score", extend="both", ticks=[-2, 0, 2])
        set_note(
            ax, _note(selection, len(genes), "The first"), color=VERMILION if selection.record["warning"] else DARK
        )
    return ax


def _width(n_classes: int) -> float:
    """In inches. Many names stand upright, and need less room each."""
    return max(5, min(0.45 * n_classes, 7), 0.19 * n_classes)


def _named_genes(adata: AnnData, genes: Any) -> np.ndarray:
    """By id, or else by symbol."""
    if not len(columns := gene_columns(adata, names_list(genes), "genes")):
        raise ValueError("genes is empty; name at least one.")
    return columns


def _expression_in_rows(adata: AnnData, selection: Selection, genes: Any, ax: Axes | None) -> Axes:
    """A row for each gene, on its own scale, with the classes side by side: too many for a legend."""
    classes = _classes(adata, selection)
    if genes is None:
        first_of_class = np.unique(_highest_in(selection, selection.genes, adata), return_index=True)[1]
        columns = selection.genes[first_of_class]
    else:
        columns = _named_genes(adata, genes)
    values = selection.data.logged.matrix.columns(columns)
    quantiles = np.stack([np.percentile(values[rows], _PERCENTILES, axis=0) for _, rows in classes], axis=2)
    least = quantiles.min((0, 2))
    most = quantiles.max((0, 2))
    scaled = (quantiles - least[:, None]) / np.where(most > least, most - least, 1)[:, None]
    x, row = np.meshgrid(np.arange(len(classes)), np.arange(len(columns)))
    low, first, median, third, high = (row + _ROW_FILL * (0.5 - scaled)).reshape(len(_PERCENTILES), -1)
    colours = np.where(x == _highest_in(selection, columns, adata)[:, None], VERMILION, BLUE).ravel().tolist()
    with canvas(ax, _width(len(classes)), max(1.2, min(0.6 * len(columns), 4), 0.24 * len(columns))) as ax:
        ax.hlines(np.arange(len(columns)) + 0.5, -0.5, len(classes) - 0.5, color=_RULE, linewidth=0.6)
        ax.vlines(np.arange(len(classes)), -0.5, len(columns) - 0.5, color=_RULE, linewidth=0.3)
        # A box this small would not show at a glance where a gene is high; a bar up to the median does.
        ax.vlines(x.ravel(), row.ravel() + _ROW_FILL / 2, median, colors=colours, linewidth=9, alpha=0.7)
        ax.vlines(x.ravel(), low, high, color=GREY, linewidth=0.5)
        ax.vlines(x.ravel(), first, third, color=DARK, linewidth=1)
        ax.plot(x.ravel(), median, "_", color=DARK, ms=8, mew=0.5)
        ax.set_xlim(-0.5, len(classes) - 0.5)
        ax.grid(False)
        set_names_on_x(ax, np.arange(len(classes)), [name for name, _ in classes])
        set_names_on_y(ax, gene_names(adata, columns))
        ranges = ax.secondary_yaxis("right")
        ranges.set_yticks(range(len(columns)), map("{:.1f} to {:.1f}".format, least, most), fontsize="x-small")
        ranges.set_ylabel(f"{_scale(selection)}: the range of each row")
        ranges.tick_params(length=0)
        which = "The first gene that is highest in each class:"
        set_note(ax, _note(selection, len(columns), which) if genes is None else selection.record["warning"])
    return ax


def expression(adata: AnnData, *, genes: Any = None, key: str | None = None, ax: Axes | None = None) -> Axes:
    """Each gene's values by class: the median, the quartiles, and the 5th to 95th percentile.

    With more than 14 classes each gene has a row of bars up to the medians, and its highest class has its own colour.

    Parameters
    ----------
    genes
        Ids or symbols. By default the first of the panel, as many as stay readable: 12 for two classes, 4 for 14;
        and with more classes, the first that is highest in each. See `heatmap` for the others.
    """
    selection = reopen(adata, key)
    if len(selection.data.classes.names) > N_STYLES:
        return _expression_in_rows(adata, selection, genes, ax)
    classes, fitting = _classes(adata, selection), max(1, _MOST_BOXES // len(selection.data.classes.names))
    columns = selection.genes[: min(fitting, _MOST_BOXED_GENES)] if genes is None else _named_genes(adata, genes)
    values, places, step = selection.data.logged.matrix.columns(columns), np.arange(len(columns)), 0.8 / len(classes)
    with canvas(ax, max(2.4, 0.3 * len(classes), len(columns) * (0.2 + 0.13 * len(classes))), 3.1) as ax:
        entries = []
        for index, (name, rows) in enumerate(classes):
            style, x = series_style(index), places - 0.4 + (index + 0.5) * step
            low, first, median, third, high = np.percentile(values[rows], _PERCENTILES, axis=0)
            ax.vlines(x, low, high, color=style["color"], linewidth=0.8)
            boxes = ax.bar(x, third - first, 0.85 * step, first, color=style["color"], alpha=0.35, linewidth=0)
            for box in boxes:
                box.sticky_edges.y.clear()  # type: ignore[union-attr]
            if len(rows) <= _MOST_DOTS_IN_BOX:
                spread = x + 0.6 * step * _jitter(len(rows))[:, None]
                ax.scatter(spread.ravel(), values[rows].ravel(), s=5, color=style["color"], linewidths=0)
            entries.append((ax.plot(x, median, ls="", ms=6, mec="black", mew=0.6, **style)[0], name))
        for place in places[1:]:
            ax.axvline(place - 0.5, color=_RULE, linewidth=0.6)
        ax.set(xlim=(-0.5, len(columns) - 0.5), ylabel=_scale(selection))
        set_names_on_x(ax, places, gene_names(adata, columns))
        add_legend(ax, entries)
        set_note(ax, _note(selection, len(columns), "The first") if genes is None else selection.record["warning"])
    return ax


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


def samples(adata: AnnData, *, key: str | None = None, ax: Axes | None = None) -> Axes:
    """The samples in the panel's space. Hollow ones are in the boundary: they have a neighbour of another class.

    One or two genes are shown as they are, more by two principal components. The boundary is found on all the genes,
    min-max scaled, at the radius within which the median sample has five others. More than 5,000 samples are thinned
    evenly. See `heatmap` for the parameters.
    """
    selection = reopen(adata, key)
    shown = _thinned(selection.data.y)
    values, classes = selection.data.logged.matrix.columns(selection.genes)[shown], _classes(adata, selection, shown)
    (scaled, in_boundary, dependency), (n, n_genes) = _boundary(selection, values, shown), values.shape
    if n_genes > 2:
        points, titles = _principal_plane(scaled)
    else:
        points = np.pad(values, [(0, 0), (0, 2 - n_genes)])
        titles = [f"{name} ({_scale(selection).lower()})" for name in gene_names(adata, selection.genes)]
    with canvas(ax, 4.8, max(1.6, 0.3 * len(classes)) if n_genes == 1 else 4) as ax:
        entries, dots = [], {"s": np.clip(6000 / n, 6, 34), "rasterized": n > RASTER_FROM}
        for index, (name, rows) in enumerate(classes):
            if n_genes == 1:
                points[rows, 1] = index + 0.6 * _jitter(len(rows))
            style, hollow = series_style(index), in_boundary[rows]
            scatter(ax, points[rows[~hollow]], linewidths=0, alpha=0.85, **dots, **style)
            scatter(ax, points[rows[hollow]], facecolors="none", linewidths=1 if n < 500 else 0.4, **dots, **style)
            entries.append((ax.plot([], [], ls="", **style)[0], name))
            if n_genes > 1 and len(classes) > _MOST_CLASSES_BY_DOTS:
                ax.plot(*np.median(points[rows], axis=0), ms=11, mec="black", **style)
        if n_genes == 1:
            entries.clear()
            set_names_on_y(ax, [name for name, _ in classes])
        elif len(classes) > _MOST_CLASSES_BY_DOTS:
            entries.append((ax.plot([], [], "o", ms=10, color=GREY, mec="black")[0], "large: class median"))
        add_legend(ax, [*entries, (ax.plot([], [], "ko", mfc="none")[0], f"hollow: boundary ({in_boundary.sum():,})")])
        for label, title in zip((ax.xaxis.label, ax.yaxis.label), titles, strict=False):
            label.set(text=title, **PLAIN)
        set_note(ax, f"{dependency}. {selection.record['warning']}")
    return ax
