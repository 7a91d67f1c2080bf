"""The axes to draw on, and their legend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ._text import PLAIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESIZABLE = "roughgenes-figure"
_MARGIN_INCHES = 0.1
_LEGEND_ROWS = 16


def detached_axes() -> Axes:
    """Axes whose figure a plot may resize, made without pyplot: no backend starts and no window opens."""
    from matplotlib.figure import Figure

    return Figure(gid=_RESIZABLE).add_subplot()


@contextmanager
def canvas(ax: Axes | None, width: float, height: float) -> Iterator[Axes]:
    """The user's axes, or new ones of this size in inches, with a figure that grows to hold the text around them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(gid=_RESIZABLE).add_subplot()
    figure: Any = ax.figure
    if resizable := figure.get_gid() == _RESIZABLE:
        figure.set(gid=None, layout_engine="none", size_inches=(width, height))
        figure.subplots_adjust(0, 0, 1, 1)
    ax.spines[["top", "right"]].set_visible(False)
    yield ax
    if resizable:
        figure.set(size_inches=figure.get_tightbbox().size + _MARGIN_INCHES, layout_engine="constrained")


def add_legend(ax: Axes, entries: Sequence[tuple[Any, str]], *, below: bool = False) -> None:
    """Beside or below the axes, where it covers no data."""
    from matplotlib.transforms import offset_copy

    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(entries) // _LEGEND_ROWS}
    if below:
        under_label = offset_copy(ax.transAxes, ax.get_figure(), y=-3 * ax.xaxis.label.get_size(), units="points")  # type: ignore[arg-type]
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under_label, "ncols": 3}
    handles = [handle for handle, _ in entries]
    # The names come afterwards: matplotlib would drop one that starts with "_".
    legend = ax.legend(handles, ["name"] * len(entries), frameon=False, fontsize="small", handletextpad=0.4, **place)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **PLAIN)
