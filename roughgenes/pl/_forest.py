"""The results of each study, one above the other."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._anndata.records import EVALUATION, stored
from .._core.checks import check_choice
from ._canvas import canvas
from ._evaluation import _rows_with, _set_protocol_note
from ._style import BLUE, DARK, VERMILION
from ._text import set_names_on_y, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = {"auc": "AUC", "r2": "R²", "rmse": "RMSE"}


def forest(
    adata: AnnData,
    *,
    metric: str | None = None,
    method: str | None = None,
    n_genes: int | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A forest plot: each study's result with its 95% interval, and that of all their samples together.

    Parameters
    ----------
    adata
        An object on which ``rg.tl.evaluate(study=)`` has run.
    metric
        A column of `roughgenes.get.by_study` that has an interval; for classes, the balanced accuracy by default.
    method, n_genes, classifier
        Which of the evaluated ones; by default the first of each.
    key
        The ``key_added`` of `roughgenes.tl.evaluate`.
    ax
        Draw here instead of in a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.chiaretti()
    >>> adata.obs["half"] = ["first"] * 40 + ["second"] * 39
    >>> rg.tl.evaluate(adata, "label", study="half", n_genes=10)
    >>> ax = rg.pl.forest(adata)
    """
    table = pd.concat([get.by_study(adata, key=key), get.evaluation(adata, key=key)], ignore_index=True)
    for column, value in [("method", method), ("n_genes", n_genes), ("classifier", classifier)]:
        table = _rows_with(table, column, value)
    metrics = [name for name in table if f"{name}_low" in table]
    metric = metric or ("balanced_accuracy" if "balanced_accuracy" in metrics else metrics[0])
    check_choice("metric", metric, metrics)
    params = stored(adata, EVALUATION, key)["params"]
    studies, overall = table.iloc[:-1], table.iloc[-1]
    names = [f"{shortened(row.study)} (n = {row.n_samples:,.0f})" for row in studies.itertuples()]
    with canvas(ax, 4, 0.3 * (len(table) + 1)) as ax:
        places = np.arange(len(table))
        ax.hlines(places, table[f"{metric}_low"], table[f"{metric}_high"], color=DARK, linewidth=1)
        areas = 15 + 60 * studies["n_samples"] / studies["n_samples"].max()
        ax.scatter(studies[metric], places[:-1], s=areas, marker="s", color=BLUE, zorder=3)
        ax.scatter(overall[metric], places[-1], s=70, marker="D", color=VERMILION, zorder=3)
        chance = {"balanced_accuracy": 1 / len(params.get("classes", "no")), "auc": 0.5, "r2": 0}.get(metric)
        if chance is not None:
            ax.axvline(chance, color=DARK, ls=":", lw=1)
        set_names_on_y(ax, [*names, "All studies"])
        ax.set_xlabel(_NAMES.get(metric, metric.replace("_", " ").capitalize()))
        _set_protocol_note(ax, table, f"{shortened(overall['method'])}, {params['cv']}; 95% intervals")
    return ax
