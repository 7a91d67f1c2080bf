"""Plots of a diagnostic test: of the out-of-fold scores of an evaluation, or of a validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from .._validation.calls import Calls
from .._validation.curves import calibration_bins, decision_table, operating_point, roc_curve
from .._validation.diagnosis import auc_interval
from .._validation.thresholds import Aim
from ..panel import Validation
from ._canvas import add_legend, canvas, scatter
from ._samples import _jitter
from ._shown import Choice, shown
from ._style import BLUE, DARK, GREY, VERMILION, series_style
from ._text import PLAIN, set_names_on_x, set_names_on_y, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDE = 3.6  # inches
_UNIT_LIMITS = (-0.02, 1.02)
_UNIT_TICKS = (0, 0.25, 0.5, 0.75, 1)
_DASHES = ("-", "--", "-.")
_MOST_NUMBERED_CLASSES = 30  # a larger confusion matrix has no room for its counts


def _set_unit_square(ax: Axes, x_label: str, y_label: str) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, zorder=0)
    ax.set(xlim=_UNIT_LIMITS, ylim=_UNIT_LIMITS, xticks=_UNIT_TICKS, yticks=_UNIT_TICKS)
    ax.set_xlabel(x_label, **PLAIN)
    ax.set_ylabel(y_label, **PLAIN)


def _line_style(index: int) -> dict[str, Any]:
    return {**series_style(index), "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.5}


def _positive(calls: Calls) -> str:
    return shortened(calls.names[calls.positive])


def roc(
    adata: AnnData | Validation,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    method: str | None = None,
    n_genes: int | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve of each method or, with more than two classes, of each class against the rest.

    A marker is where the calls fall. The curve is of all predictions together; the AUC in the legend is that of
    `roughgenes.get.metrics`, which compares scores only inside a fold or study.

    Parameters
    ----------
    adata
        An object on which `roughgenes.tl.evaluate` has run, or the result of `roughgenes.Panel.validate`.
    specificity, sensitivity, prevalence
        The cut-off, as in `roughgenes.get.metrics`.
    method, n_genes, classifier
        Which of the evaluated ones. By default every method, each with its first size and classifier; where there
        is room for only one, the first.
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
    >>> adata = rg.tl.evaluate(rg.datasets.golub(), "label", n_genes=5, copy=True)
    >>> rg.pl.roc(adata).get_ylabel()
    'Sensitivity for AML'
    """
    found = shown(adata, Choice(method, n_genes, classifier, key), Aim(specificity, sensitivity, prevalence))
    first = found.first
    is_binary = len(first.names) == 2
    if is_binary:
        curves = [(name, calls, calls.positive) for name, calls in found.calls.items()]
    else:
        curves = [(name, first, code) for code, name in enumerate(first.names)]
    curves = [(name, calls, code) for name, calls, code in curves if calls.has_both(code)]
    if not curves:
        raise ValueError("A ROC curve needs samples of two classes.")
    with canvas(ax, _SIDE, _SIDE) as ax:
        entries = []
        for index, (name, calls, code) in enumerate(curves):
            auc = auc_interval(calls, code)
            style = _line_style(index)
            ax.plot(*roc_curve(calls, code), **{**style, "marker": ""})
            (point,) = ax.plot(*operating_point(calls, code), **style, mec="white", ms=8, zorder=3)
            entries.append((point, f"{shortened(name)}: {auc.estimate:.2f} ({auc.low:.2f} to {auc.high:.2f})"))
        label = f"Sensitivity for {_positive(first)}" if is_binary else "Sensitivity"
        _set_unit_square(ax, "1 \N{MINUS SIGN} specificity", label)
        add_legend(ax, entries, below=is_binary, n_columns=1 if is_binary else None)
        found.set_note(ax, "AUC with 95% interval", is_of_first=not is_binary)
    return ax


def calibration(
    adata: AnnData | Validation,
    *,
    prevalence: float | None = None,
    method: str | None = None,
    n_genes: int | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How often the positive class occurs, by its predicted probability. On the diagonal, probabilities hold.

    Samples are cut into groups of equal size, each with a 95% interval. With more than two classes, it is the
    probability of the predicted class against how often that is right.

    Parameters
    ----------
    adata, method, n_genes, classifier, key, ax
        As in `roc`.
    prevalence
        The samples are weighted to this share of positives. By default those of an evaluation are weighted to equally
        common classes, which its probabilities are for, and those of a validation as in its table.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.evaluate(rg.datasets.golub(), "label", n_genes=5, copy=True)
    >>> rg.pl.calibration(adata).get_xlabel()
    'Predicted probability of AML'
    """
    found = shown(adata, Choice(method, n_genes, classifier, key), Aim(prevalence=prevalence))
    calls = found.first
    if not calls.gives_log_odds:
        raise ValueError("This classifier gives no probabilities. Name another with classifier=.")
    is_even = calls.prevalence is None and not found.is_validation
    bins = calibration_bins(calls, calls.balanced if is_even else calls.weights)
    with canvas(ax, _SIDE, _SIDE) as ax:
        ax.vlines(bins["predicted"], bins["low"], bins["high"], color=BLUE, linewidth=1, alpha=0.55)
        ax.plot(bins["predicted"], bins["observed"], "o-", color=BLUE, markersize=5)
        mix = "classes weighted alike" if is_even else "classes as they came"
        if len(calls.names) == 2:
            _set_unit_square(ax, f"Predicted probability of {_positive(calls)}", "Observed share")
            mix = f"prevalence {0.5 if is_even else calls.shares[calls.positive]:.2g}"
        else:
            _set_unit_square(ax, "Probability of the predicted class", "Share of calls that are right")
        found.set_note(ax, mix)
    return ax


def class_scores(
    adata: AnnData | Validation,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    method: str | None = None,
    n_genes: int | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's score by its true class, with the cut-off. Of repeated folds, the first counts.

    With more than two classes, it is the log-odds of the sample's own class.

    Parameters
    ----------
    adata, specificity, sensitivity, prevalence, method, n_genes, classifier, key, ax
        As in `roc`.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.evaluate(rg.datasets.golub(), "label", n_genes=5, copy=True)
    >>> rg.pl.class_scores(adata).get_ylabel()
    'Log-odds of AML'
    """
    found = shown(adata, Choice(method, n_genes, classifier, key), Aim(specificity, sensitivity, prevalence))
    calls = found.first.take(np.unique(found.first.resampling.sample, return_index=True)[1])
    is_binary = len(calls.names) == 2
    codes = [code for code in calls.order if code in calls.truth]
    points = np.empty((len(calls.truth), 2))
    for place, code in enumerate(codes):
        rows = np.flatnonzero(calls.truth == code)
        points[rows, 0] = place + 0.6 * _jitter(len(rows))
        points[rows, 1] = calls.log_odds[calls.positive if is_binary else code][rows]
    is_right = calls.predicted == calls.truth
    size = np.clip(2500 / len(points), 3, 20)
    with canvas(ax, max(_SIDE, min(0.45 * len(codes), 7), 0.19 * len(codes)), _SIDE) as ax:
        right = scatter(ax, points[is_right], s=size, color=BLUE, alpha=0.7, linewidths=0)
        wrong = scatter(ax, points[~is_right], s=size, color=VERMILION, marker="x", linewidths=1)
        entries = [(right, "correct"), (wrong, "not correct")]
        if is_binary:
            name = "mean cut-off" if np.ptp(calls.cut_offs) else "cut-off"
            entries.append((ax.axhline(calls.cut_offs.mean(), color=DARK, ls="--", lw=1), name))
        what = "Log-odds of" if calls.gives_log_odds else "Score for"
        ax.set_ylabel(f"{what} {_positive(calls) if is_binary else 'the true class'}", **PLAIN)
        ax.set_xlim(-0.5, len(codes) - 0.5)
        sizes = np.bincount(calls.truth)
        set_names_on_x(ax, np.arange(len(codes)), [f"{shortened(calls.names[c])} ({sizes[c]:,})" for c in codes])
        add_legend(ax, entries, below=not ax.get_xticklabels()[0].get_rotation())
        found.set_note(ax)
    return ax


def confusion(
    adata: AnnData | Validation,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    method: str | None = None,
    n_genes: int | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The confusion matrix: the samples by true and predicted class, shaded by their share of the true class.

    Of repeated folds, the numbers are means.

    Parameters
    ----------
    adata, specificity, sensitivity, prevalence, method, n_genes, classifier, key, ax
        As in `roc`.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.evaluate(rg.datasets.golub(), "label", n_genes=5, copy=True)
    >>> rg.pl.confusion(adata).get_xlabel()
    'Predicted class'
    """
    found = shown(adata, Choice(method, n_genes, classifier, key), Aim(specificity, sensitivity, prevalence))
    table = found.first.confusion
    counts = table.to_numpy() / found.first.n_repeats
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1e-300)
    names = [shortened(name) for name in table.index]
    side = max(_SIDE, min(0.4 * len(names), 8), 0.19 * len(names))
    with canvas(ax, side, side) as ax:
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        for row, column in np.argwhere(counts if len(names) <= _MOST_NUMBERED_CLASSES else []):
            count = counts[row, column]
            text = f"{count:.1f}" if count % 1 and count < 100 else f"{count:,.0f}"
            colour = "white" if shares[row, column] > 0.55 else "black"
            size = "large" if len(names) < 6 else "small" if len(names) <= 20 else "xx-small"
            ax.text(column, row, text, color=colour, fontsize=size, ha="center", va="center")
        ax.set(xlabel="Predicted class", ylabel="True class")
        ax.spines[:].set_visible(False)
        ax.grid(False)
        set_names_on_x(ax, np.arange(len(names)), names)
        set_names_on_y(ax, names)
        found.set_note(ax, f"mean of {found.first.n_repeats:.2g} repeats" if found.first.n_repeats > 1 else "")
    return ax


def decision_curve(
    adata: AnnData | Validation,
    *,
    prevalence: float | None = None,
    thresholds: Sequence[float] | None = None,
    method: str | None = None,
    n_genes: int | None = None,
    classifier: str | None = None,
    key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each method's net benefit by the risk from which one would treat, beside treating all and none.

    Parameters
    ----------
    adata, method, n_genes, classifier, key, ax
        As in `roc`.
    prevalence, thresholds
        As in `roughgenes.get.decision_curve`.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.tl.evaluate(rg.datasets.chiaretti(), "label", n_genes=5, clinical="age", copy=True)
    >>> rg.pl.decision_curve(adata).get_ylabel()
    'Net benefit'
    """
    found = shown(adata, Choice(method, n_genes, classifier, key), Aim(prevalence=prevalence))
    tables = {
        name: decision_table(calls, thresholds, are_even=not found.is_validation and calls.prevalence is None)
        for name, calls in found.calls.items()
        if calls.gives_log_odds
    }
    if not tables:
        raise ValueError("This classifier gives no probabilities. Name another with classifier=.")
    with canvas(ax, 4.2, _SIDE) as ax:
        entries = []
        for index, (name, table) in enumerate(tables.items()):
            (line,) = ax.plot(table["threshold"], table["net_benefit"], **{**_line_style(index), "marker": ""})
            entries.append((line, shortened(name)))
        entries.append((ax.plot(table["threshold"], table["treat_all"], color=GREY, zorder=0)[0], "treat all"))
        entries.append((ax.axhline(0, color=DARK, ls=":", lw=1), "treat none"))
        share = table["prevalence"].iloc[0]
        ax.set(ylim=(-0.15 * share, 1.05 * share), xmargin=0.01, ylabel="Net benefit")
        ax.set_xlabel(f"Risk of {_positive(found.first)} from which one treats", **PLAIN)
        add_legend(ax, entries, below=True)
        found.set_note(ax, f"prevalence {share:.2g}", is_of_first=False)
    return ax
