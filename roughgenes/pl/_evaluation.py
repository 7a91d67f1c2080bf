"""Plots of an evaluation. Those of the papers' protocol say that they are optimistic."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._anndata.records import EVALUATION, stored
from .._core.checks import check_choice, check_count
from .._models.elastic_net import ELASTIC_NET
from ._canvas import add_legend, canvas
from ._notes import CHOSEN_ON_THEM, set_honest_note
from ._stored import display_names, selection_if_any
from ._style import BLUE, DARK, GREY, VERMILION, series_style
from ._text import set_names_on_y, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Axis(NamedTuple):
    label: str
    chance: float | None = None  # None if there is none, or it depends on the classes
    best: float | None = 1.0


# The first one that a table has is its default.
_METRICS = {
    "balanced_accuracy": _Axis("Balanced accuracy"),
    "accuracy": _Axis("Accuracy"),
    "concordance": _Axis("Harrell's C", 0.5),
    "uno_concordance": _Axis("Uno's C", 0.5),
    "auc": _Axis("AUC", 0.5),
    "hazard_ratio": _Axis("Hazard ratio per standard deviation", 1.0, None),
    "r2": _Axis("R\N{SUPERSCRIPT TWO}", 0.0),
    "rmse": _Axis("Root mean squared error", None, None),
    "correlation": _Axis("Correlation", 0.0),
}
_DODGE_POINTS = 3.5
_LOG_AXIS_FROM = 8  # the ratio of the largest size to the smallest


def _rows_with(table: pd.DataFrame, column: str, value: Any) -> pd.DataFrame:
    """None takes the first value there is."""
    if value is None:
        return table[pd.factorize(table[column], use_na_sentinel=False)[0] == 0]
    check_choice(column, value, table[column].dropna().unique().tolist())
    return table[table[column].isin([value])]


def _of_classifier(table: pd.DataFrame, classifier: str | None) -> pd.DataFrame:
    """The elastic net is its own classifier, and stands beside any."""
    is_reference = (table["classifier"] == ELASTIC_NET) & ~table.duplicated("method", keep=False)
    if is_reference.all() or classifier == ELASTIC_NET:
        return _rows_with(table, "classifier", classifier)
    return pd.concat([_rows_with(table[~is_reference], "classifier", classifier), table[is_reference]])


def _set_protocol_note(ax: Axes, table: pd.DataFrame, note: str) -> None:
    set_honest_note(ax, note, CHOSEN_ON_THEM if table["optimistic"].any() else "")


def _chance(metric: str, truth: np.ndarray) -> float | None:
    sizes = np.bincount(truth)
    return {"balanced_accuracy": 1 / len(sizes), "accuracy": sizes.max() / len(truth)}.get(
        metric, _METRICS[metric].chance
    )


def _set_metric_axis(ax: Axes, metric: str, table: pd.DataFrame, chance: float | None) -> None:
    label, _, best = _METRICS[metric]
    ax.set_ylabel(label)
    ends = np.append(table[[metric, f"{metric}_low", f"{metric}_high"]], [] if chance is None else chance)
    ends = ends[np.isfinite(ends)]
    if best is not None:
        ax.set_ylim(ends.min() - 0.03, best + 0.02)
    else:
        ax.set_ylim(0.95 * ends.min(), 1.05 * ends.max())


def _set_size_axis(ax: Axes, sizes: np.ndarray) -> None:
    from matplotlib.ticker import MaxNLocator

    low, high = sizes.min(), sizes.max()
    if high > _LOG_AXIS_FROM * max(low, 1):
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)  # a mean size may be 0
        ticks = [0, *(step * 10**power for power in range(7) for step in ((1, 2, 5) if high < 500 else (1,)))]
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        ax.set_xticks([], minor=True)
        ax.set_xlim(0.75 * low if low >= 1 else -0.3, 1.3 * high)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        margin = max(0.6, 0.08 * (high - low))
        ax.set_xlim(low - margin, high + margin)


def evaluation(
    adata: AnnData,
    *,
    metric: str | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A metric by panel size for each method, with 95% intervals.

    The size is the mean number of genes that the folds really used. A hollow marker is a size the method chose itself.

    Parameters
    ----------
    metric
        One of `roughgenes.get.evaluation`; by default ``"balanced_accuracy"``, ``"concordance"`` or ``"r2"``.
    classifier
        By default the first that was evaluated.
    key
        The ``key_added`` of `roughgenes.tl.evaluate`.
    ax
        Draw here instead of in a new figure.
    """
    from matplotlib.transforms import ScaledTranslation

    record = stored(adata, EVALUATION, key)
    table = _of_classifier(get.evaluation(adata, key=key), classifier)
    metrics = [name for name in _METRICS if name in table]
    metric = metrics[0] if metric is None else metric
    check_choice("metric", metric, metrics)
    unselected = ~table["method"].isin(record["frequency"]["method"]) & (table["mean_genes"] > 0)
    methods, chance = table[~unselected].groupby("method", sort=False), _chance(metric, record["tested"]["truth"])
    with canvas(ax, max(4.4, 0.5 * len(methods)), 3.2) as ax:
        entries: list[tuple[Any, str]] = []
        for index, (name, rows) in enumerate(methods):
            # Side by side by a few points, so that the intervals of one size do not hide each other.
            shift = (index - (len(methods) - 1) / 2) * min(_DODGE_POINTS, 30 / len(methods)) / 72
            style: dict[str, Any] = {**series_style(index), "markersize": 5}
            place: dict[str, Any] = {"transform": ax.transData + ScaledTranslation(shift, 0, ax.figure.dpi_scale_trans)}
            own, fixed = rows[rows["n_genes"].isna()], rows[rows["n_genes"].notna()].sort_values("mean_genes")
            ends = rows[f"{metric}_low"], rows[f"{metric}_high"]
            ax.vlines(rows["mean_genes"], *ends, color=style["color"], linewidth=1, alpha=0.55, **place)
            entries.append((ax.plot(fixed["mean_genes"], fixed[metric], **style, **place)[0], shortened(name)))
            ax.plot(own["mean_genes"], own[metric], ls="", mfc="none", ms=8, mew=1.3, **series_style(index), **place)
        if table["n_genes"].isna().any():
            entries.append((ax.plot([], [], "ko", mfc="white")[0], "size of its own choice"))
        for _, row in table[unselected].iterrows():
            ax.axhspan(row[f"{metric}_low"], row[f"{metric}_high"], color=GREY, alpha=0.2, linewidth=0, zorder=0)
            dashes, name = "--", f"all {row['n_genes']:,} genes"
            if row["classifier"] == ELASTIC_NET:
                dashes, name = "-.", f"elastic net ({row['mean_genes']:,.0f} genes)"
            entries.append((ax.axhline(row[metric], color=DARK, ls=dashes, lw=1), name))
        if chance is not None:
            entries.append((ax.axhline(chance, color=DARK, ls=":", lw=1), "chance"))
        _set_size_axis(ax, (table if unselected.all() else table[~unselected])["mean_genes"].to_numpy())
        ax.set_xlabel("Genes")
        _set_metric_axis(ax, metric, table, chance)
        add_legend(ax, entries)
        judge, scheme = shortened(table["classifier"].iloc[0]), shortened(record["params"]["cv"])
        _set_protocol_note(ax, table, f"{judge}, {scheme}; 95% intervals")
    return ax


def frequency(
    adata: AnnData,
    *,
    method: str | None = None,
    n_genes: int | None = None,
    n_top: int = 25,
    panel_key: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of folds in which each gene was chosen.

    Parameters
    ----------
    method, n_genes
        Which of the evaluated ones; by default the first of each.
    n_top
        Show this many genes.
    panel_key
        The ``key_added`` of `roughgenes.tl.select`. If that has run, its genes are coloured.
        See `evaluation` for the others.
    """
    check_count("n_top", n_top)
    if (table := get.frequency(adata, key=key)).empty:
        raise ValueError("No gene was chosen in any fold: the panels were empty, or only 'all' genes were evaluated.")
    table = _rows_with(_rows_with(table, "method", method), "n_genes", n_genes)
    top, chosen = table.iloc[:n_top], selection_if_any(adata, panel_key).get("order", [])
    in_panel, places = top["gene"].isin(chosen).to_numpy(), np.arange(len(top))
    with canvas(ax, 3.8, max(0.6, min(0.24 * len(top), 3.6), 0.16 * len(top))) as ax:
        groups = [(in_panel, VERMILION, "in the panel"), (~in_panel, BLUE, "not in the panel")]
        entries = [
            (ax.barh(places[rows], top["frequency"][rows], color=colour), name)
            for rows, colour, name in groups
            if rows.any()
        ]
        ax.set(xlim=(0, 1), xlabel="Share of folds that chose the gene")
        set_names_on_y(ax, display_names(top["gene"], top.get("symbol")))
        if len(chosen):
            add_legend(ax, entries, below=True)
        size = "its own size" if pd.isna(asked := top["n_genes"].iloc[0]) else f"n_genes={asked}"
        shown = f"; top {len(top)} of {len(table):,}" if len(top) < len(table) else ""
        _set_protocol_note(ax, table, f"{shortened(top['method'].iloc[0])}, {size}{shown}")
    return ax
