"""Plots of all genes, with the panel marked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from .._anndata.records import column_name
from .._core.checks import check_count, check_number
from .._stats.order import comparable
from ._callouts import add_callouts
from ._canvas import add_legend, canvas, scatter
from ._stored import gene_names, panel_columns, selection_if_any, var_values
from ._style import BLUE, DARK, GREY, VERMILION
from ._text import set_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Entry = tuple[Any, str]
_SCORED_BY = "rg.tl.select or rg.tl.independence"


def _cloud(ax: Axes, points: np.ndarray, what: str, color: str = GREY) -> Entry:
    points = points[np.isfinite(points).all(1)]
    dots = scatter(ax, points, s=7, color=color, linewidths=0)
    return dots, f"{what} ({len(points):,})"


def _mark_panel(
    ax: Axes, adata: AnnData, record: Mapping[str, Any], points: np.ndarray, n_labels: int, entries: list[Entry]
) -> None:
    """The last step of a scatter plot; `points` has a row for every gene."""
    genes = panel_columns(adata, record)
    if len(genes := genes[np.isfinite(points[genes]).all(1)]):
        dots = scatter(ax, points[genes], s=30, color=VERMILION, edgecolors="white", linewidths=0.5, zorder=4)
        n_named = add_callouts(ax, points[genes], gene_names(adata, genes[:n_labels]))
        named = f", {n_named} named" if 0 < n_named < len(genes) else ""
        entries = [*entries, (dots, f"panel ({len(genes)}{named})")]
    add_legend(ax, entries, below=True)
    set_note(ax, record.get("warning", ""), color=VERMILION)


def _patent_score(adata: AnnData, record: Mapping[str, Any], name: str, key: str | None) -> tuple[np.ndarray, str]:
    """The values, and which genes have them: `disind` scores its preselected genes among themselves."""
    if column_name(f"preselected_{name}", key) in list(record.get("method_columns", [])):
        return var_values(adata, column_name(f"preselected_{name}", key), "rg.tl.select"), "preselected genes"
    return var_values(adata, column_name(name, key), _SCORED_BY), "genes"


def snr(
    adata: AnnData, *, bands: Sequence[float] = (0.2, 0.4, 0.6, 0.8), key: str | None = None, ax: Axes | None = None
) -> Axes:
    """The number of genes in each band of signal-to-noise ratio, and how many of them were chosen.

    Parameters
    ----------
    bands
        The upper ends of the bands, rising. A last band holds everything above.
    key
        The ``key_added`` of `roughgenes.tl.select` or `roughgenes.tl.snr`.
    ax
        Draw here instead of in a new figure.
    """
    edges = np.array([0, *np.atleast_1d(bands)], float)
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError(f"bands must be positive and rising, such as (0.2, 0.4); got {bands!r}.")
    record = selection_if_any(adata, key)
    column = key if key in adata.var.columns and not record else column_name("snr", key)
    values = var_values(adata, str(column), "rg.tl.select or rg.tl.snr")
    band = np.searchsorted(edges[1:], comparable(values))
    counts, chosen = (
        np.bincount(band[genes], minlength=len(edges)) for genes in (~np.isnan(values), panel_columns(adata, record))
    )
    with canvas(ax, max(4.4, 0.85 * len(edges)), 2.8) as ax:
        names = [*(f"{low:g}\N{EN DASH}{high:g}" for low, high in pairwise(edges)), f"> {edges[-1]:g}"]
        bars = ax.bar(names, counts, width=0.92, color=BLUE)
        ax.bar_label(bars, [f"{count:,}" for count in counts], padding=2)
        ax.bar_label(bars, [f"{n} chosen" if n else "" for n in chosen], padding=15, color=VERMILION, size="small")
        ax.set(xlabel="Signal-to-noise ratio", ylabel="Genes", ylim=(0, 1.18 * max(1, counts.max())))
        set_note(ax, record.get("warning", ""), color=VERMILION)
    return ax


def scores(adata: AnnData, *, n_labels: int = 15, key: str | None = None, ax: Axes | None = None) -> Axes:
    """Distinctiveness against independence. The area of a chosen gene's rectangle is its ``score``.

    Only ``method="disind"`` chooses by that area; for it, the scores among its preselected genes are shown.

    Parameters
    ----------
    n_labels
        Name at most this many of the chosen genes, in the order of choice.
    key
        The ``key_added`` of `roughgenes.tl.select` or `roughgenes.tl.independence`.
    ax
        Draw here instead of in a new figure.
    """
    from matplotlib.patches import Rectangle

    check_count("n_labels", n_labels, 0)
    record = selection_if_any(adata, key)
    independence, what = _patent_score(adata, record, "independence", key)
    points = np.column_stack([var_values(adata, column_name("distinctiveness", key), _SCORED_BY), independence])
    corners = points[panel_columns(adata, record)]
    with canvas(ax, 4.8, 3.9) as ax:
        entry = _cloud(ax, points, what)
        for corner in corners[np.isfinite(corners).all(1)]:
            faint = float(np.clip(2.5 / len(corners), 0.15, 0.7))
            ax.add_patch(Rectangle((0, 0), *corner, fill=False, edgecolor=VERMILION, linewidth=0.7, alpha=faint))
        # From the origin, or the areas would mislead; the margin on the right is for the names.
        ax.set(xlim=(0, 1.25 * (np.nanmax(points[:, 0]) or 1)), ylim=(0, 1.06))
        ax.set(xlabel="Distinctiveness", ylabel="Independence")
        _mark_panel(ax, adata, record, points, n_labels, [entry])
    return ax


def sorted_scores(adata: AnnData, *, n_labels: int = 15, key: str | None = None, ax: Axes | None = None) -> Axes:
    """Distinctiveness x independence from the highest down, with the cut.

    ``method="disind"`` takes the genes before the cut. Other methods do not rank by this score: for them, the line
    shows where a list as long as the panel would end. See `scores` for the parameters.
    """
    check_count("n_labels", n_labels, 0)
    record = selection_if_any(adata, key)
    (score, what), genes = _patent_score(adata, record, "score", key), panel_columns(adata, record)
    rank = 1 + np.argsort(np.argsort(-comparable(score), kind="stable"))
    points = np.column_stack([rank, score])
    with canvas(ax, 4.8, 3.3) as ax:
        entries = [_cloud(ax, points, what)]
        if len(genes):
            name = "cut" if rank[genes].max() == len(genes) else f"top {len(genes)} by score"
            entries.append((ax.axvline(len(genes) + 0.5, color=DARK, linestyle="--", linewidth=0.8), name))
        ax.set(xscale="log", xlabel="Rank", ylabel="Distinctiveness \N{MULTIPLICATION SIGN} independence", ymargin=0.08)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
        _mark_panel(ax, adata, record, points, n_labels, entries)
    return ax


def volcano(
    adata: AnnData, *, alpha: float = 0.05, n_labels: int = 15, key: str | None = None, ax: Axes | None = None
) -> Axes:
    """limma's fold changes and p-values, from ``var["logFC"]`` and ``var["P.Value"]``, with the panel marked.

    Parameters
    ----------
    alpha
        Genes whose ``var["adj.P.Val"]`` is below this are coloured, if that column is there.
        See `scores` for the others.
    """
    check_count("n_labels", n_labels, 0)
    check_number("alpha", alpha, below=1)
    if key is not None and key not in adata.uns:
        raise ValueError(f"There is no result of rg.tl.select in uns[{key!r}]. Run it first.")
    record = selection_if_any(adata, key)
    change, p_value = (var_values(adata, name, "rg.r.limma (two classes)") for name in ("logFC", "P.Value"))
    # A p-value that underflowed to 0 stays in the picture, level with the smallest other one.
    points = np.column_stack([change, -np.log10(np.maximum(p_value, p_value.min(where=p_value > 0, initial=1)))])
    with canvas(ax, 4.8, 3.9) as ax:
        if "adj.P.Val" in adata.var.columns:
            below = var_values(adata, "adj.P.Val", "rg.r.limma") < alpha
            entries = [_cloud(ax, points[below], f"adjusted p < {alpha:g}", BLUE), _cloud(ax, points[~below], "others")]
        else:
            entries = [_cloud(ax, points, "genes")]
        reach = 1.25 * (np.abs(change).max(where=np.isfinite(change), initial=0) or 1)
        ax.set(xlim=(-reach, reach), ymargin=0.08, xlabel="log$_2$ fold change", ylabel="$-$log$_{10}$ p-value")
        ax.set_ylim(bottom=0)
        _mark_panel(ax, adata, record, points, n_labels, entries)
    return ax
