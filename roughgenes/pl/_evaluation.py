"""Plots of an evaluation. Those of the papers' protocol say that they are optimistic."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._anndata.records import EVALUATION, stored
from .._core.checks import check_choice, check_count
from .._core.options import option
from .._models.elastic_net import ELASTIC_NET
from ._canvas import add_legend, canvas
from ._plotted import CHOSEN_ON_THEM, Note, Plotted, groups, honest_note, in_order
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


def protocol_note(table: pd.DataFrame, text: str) -> Note:
    return honest_note(text, CHOSEN_ON_THEM if table["optimistic"].any() else "")


def with_interval(table: pd.DataFrame, metric: str) -> dict[str, np.ndarray]:
    columns = {"estimate": metric, "low": f"{metric}_low", "high": f"{metric}_high"}
    return {name: table[column].to_numpy(float) for name, column in columns.items()}


def _chance(metric: str, truth: np.ndarray) -> float | None:
    sizes = np.bincount(truth)
    return {"balanced_accuracy": 1 / len(sizes), "accuracy": sizes.max() / len(truth)}.get(
        metric, _METRICS[metric].chance
    )


def _metric_limits(metric: str, table: pd.DataFrame, chance: float | None) -> tuple[float, float]:
    ends = np.append(list(with_interval(table, metric).values()), [] if chance is None else chance)
    ends = ends[np.isfinite(ends)]
    best = _METRICS[metric].best
    return (0.95 * ends.min(), 1.05 * ends.max()) if best is None else (ends.min() - 0.03, best + 0.02)


def _size_axis(sizes: np.ndarray) -> dict[str, Any]:
    """A linear one has no ticks of its own."""
    low, high = sizes.min(), sizes.max()
    if high <= _LOG_AXIS_FROM * max(low, 1):
        margin = max(0.6, 0.08 * (high - low))
        return {"x_limits": (low - margin, high + margin), "log_ticks": None}
    ticks = [0, *(step * 10**power for power in range(7) for step in ((1, 2, 5) if high < 500 else (1,)))]
    return {"x_limits": (0.75 * low if low >= 1 else -0.3, 1.3 * high), "log_ticks": ticks}


def _set_size_axis(ax: Axes, limits: tuple[float, float], log_ticks: list[int] | None) -> None:
    from matplotlib.ticker import MaxNLocator

    if log_ticks:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)  # a mean size may be 0
        ax.set_xticks(log_ticks, [f"{tick:,}" for tick in log_ticks])
        ax.set_xticks([], minor=True)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlim(limits)


def _baselines(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Of the methods that choose no panel."""
    is_net = (rows["classifier"] == ELASTIC_NET).to_numpy()
    names = [
        f"elastic net ({row.mean_genes:,.0f} genes)" if net else f"all {row.n_genes:,} genes"
        for row, net in zip(rows.itertuples(), is_net, strict=True)
    ]
    return pd.DataFrame({"name": in_order(names), **with_interval(rows, metric), "is_elastic_net": is_net})


def plotted_evaluation(adata: AnnData, metric: str | None, classifier: str | None, key: str | None) -> Plotted:
    record = stored(adata, EVALUATION, key)
    rows = _of_classifier(get.evaluation(adata, key=key), classifier)
    metrics = [name for name in _METRICS if name in rows]
    metric = metrics[0] if metric is None else metric
    check_choice("metric", metric, metrics)
    is_baseline = ~rows["method"].isin(record["frequency"]["method"]) & (rows["mean_genes"] > 0)
    panels = rows[~is_baseline]
    codes, names = pd.factorize(panels["method"])
    table = pd.DataFrame(
        {
            "method": in_order([shortened(name) for name in names], codes),
            "mean_genes": panels["mean_genes"].to_numpy(),
            "is_own_size": panels["n_genes"].isna().to_numpy(),
            **with_interval(panels, metric),
        }
    )
    chance = _chance(metric, record["tested"]["truth"])
    extras = {
        "baselines": _baselines(rows[is_baseline], metric),
        "chance": chance,
        "y_limits": _metric_limits(metric, rows, chance),
        **_size_axis((panels if len(panels) else rows)["mean_genes"].to_numpy()),
    }
    text = f"{shortened(rows['classifier'].iloc[0])}, {shortened(record['params']['cv'])}; 95% intervals"
    return Plotted(table, "Genes", _METRICS[metric].label, protocol_note(rows, text), extras)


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
    adata
        An object on which `roughgenes.tl.evaluate` has run.
    metric
        One of `roughgenes.get.evaluation`; by default ``"balanced_accuracy"``, ``"concordance"`` or ``"r2"``.
    classifier
        By default the first that was evaluated.
    key
        The ``key_added`` of `roughgenes.tl.evaluate`.
    ax
        Draw here instead of in a new figure.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.evaluate(rg.datasets.golub(), "label", n_genes=[2, 5], copy=True)
    >>> rg.pl.evaluation(adata, metric="auc").get_ylabel()
    'AUC'
    """
    from matplotlib.transforms import ScaledTranslation

    plotted = plotted_evaluation(adata, metric, classifier, key)
    extras = plotted.extras
    methods = groups(plotted.table, "method")
    with canvas(ax, max(4.4, 0.5 * len(methods)), 3.2) as ax:
        entries: list[tuple[Any, str]] = []
        for index, (name, rows) in enumerate(methods):
            # Side by side by a few points, so that the intervals of one size do not hide each other.
            shift = (index - (len(methods) - 1) / 2) * min(_DODGE_POINTS, 30 / len(methods)) / 72
            style = series_style(index)
            place: dict[str, Any] = {"transform": ax.transData + ScaledTranslation(shift, 0, ax.figure.dpi_scale_trans)}
            own = rows[rows["is_own_size"]]
            fixed = rows[~rows["is_own_size"]].sort_values("mean_genes")
            ax.vlines(rows["mean_genes"], rows["low"], rows["high"], color=style["color"], lw=1, alpha=0.55, **place)
            entries.append((ax.plot(fixed["mean_genes"], fixed["estimate"], ms=5, **style, **place)[0], name))
            ax.plot(own["mean_genes"], own["estimate"], ls="", mfc="none", ms=8, mew=1.3, **style, **place)
        if plotted.table["is_own_size"].any():
            entries.append((ax.plot([], [], "ko", mfc="white")[0], "size of its own choice"))
        for row in extras["baselines"].itertuples():
            ax.axhspan(row.low, row.high, color=GREY, alpha=0.2, linewidth=0, zorder=0)
            entries.append(
                (ax.axhline(row.estimate, color=DARK, ls="-." if row.is_elastic_net else "--", lw=1), row.name)
            )
        if extras["chance"] is not None:
            entries.append((ax.axhline(extras["chance"], color=DARK, ls=":", lw=1), "chance"))
        _set_size_axis(ax, extras["x_limits"], extras["log_ticks"])
        ax.set_ylim(extras["y_limits"])
        add_legend(ax, entries)
        plotted.set_texts(ax)
    return ax


def plotted_frequency(
    adata: AnnData, method: str | None, n_genes: int | None, n_top: int, panel_key: str | None, key: str | None
) -> Plotted:
    check_count("n_top", n_top)
    if (rows := get.frequency(adata, key=key)).empty:
        raise ValueError("No gene was chosen in any fold: the panels were empty, or only 'all' genes were evaluated.")
    rows = _rows_with(_rows_with(rows, "method", method), "n_genes", n_genes)
    top = rows.iloc[:n_top]
    chosen = selection_if_any(adata, panel_key).get("order", [])
    table = pd.DataFrame(
        {
            "gene": in_order(display_names(top["gene"], top.get("symbol"))),
            "frequency": top["frequency"].to_numpy(),
            "group": in_order(["in the panel", "not in the panel"], ~top["gene"].isin(chosen)),
        }
    )
    size = "its own size" if pd.isna(asked := top["n_genes"].iloc[0]) else option("n_genes", int(asked))
    shown = f"; top {len(top)} of {len(rows):,}" if len(top) < len(rows) else ""
    note = protocol_note(rows, f"{shortened(top['method'].iloc[0])}, {size}{shown}")
    return Plotted(table, "Share of folds that chose the gene", "", note, {"has_panel": len(chosen) > 0})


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
    adata
        An object on which `roughgenes.tl.evaluate` has run.
    method, n_genes
        Which of the evaluated ones; by default the first of each.
    n_top
        Show this many genes.
    panel_key
        The ``key_added`` of `roughgenes.tl.select`. If that has run, its genes are coloured.
    key
        The ``key_added`` of `roughgenes.tl.evaluate`.
    ax
        Draw here instead of in a new figure.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.evaluate(rg.datasets.golub(), "label", n_genes=[2, 5], copy=True)
    >>> len(rg.pl.frequency(adata, n_genes=5, n_top=3).patches)
    3
    """
    plotted = plotted_frequency(adata, method, n_genes, n_top, panel_key, key)
    table = plotted.table
    with canvas(ax, 3.8, max(0.6, min(0.24 * len(table), 3.6), 0.16 * len(table))) as ax:
        entries = [
            (ax.barh(rows.index, rows["frequency"], color=colour), name)
            for (name, rows), colour in zip(groups(table, "group"), (VERMILION, BLUE), strict=True)
            if len(rows)
        ]
        ax.set_xlim(0, 1)
        set_names_on_y(ax, list(table["gene"]))
        if plotted.extras["has_panel"]:
            add_legend(ax, entries, below=True)
        plotted.set_texts(ax)
    return ax
