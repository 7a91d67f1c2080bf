"""The axes to draw on, and their legend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.figures import RESIZABLE
from ._text import PLAIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARGIN_INCHES = 0.1
_LEGEND_ROWS = 17
RASTER_FROM = 1000  # more points than this would make a PDF or SVG slow to open


@contextmanager
def canvas(ax: Axes | None, width: float, height: float) -> Iterator[Axes]:
    """The user's axes, or new ones of this size in inches, with a figure that grows to hold the text around them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(gid=RESIZABLE).add_subplot()
    figure: Any = ax.figure
    if resizable := figure.get_gid() == RESIZABLE:
        figure.set(gid=None, layout_engine="none", size_inches=(width, height))
        figure.subplots_adjust(0, 0, 1, 1)
    ax.spines[["top", "right"]].set_visible(False)
    yield ax
    if resizable:
        figure.set(size_inches=figure.get_tightbbox().size + _MARGIN_INCHES, layout_engine="constrained")


def scatter(ax: Axes, points: np.ndarray, **style: Any) -> Any:
    return ax.scatter(points[:, 0], points[:, 1], **{"rasterized": len(points) > RASTER_FROM, **style})


def add_legend(ax: Axes, entries: Sequence[tuple[Any, str]], *, below: bool = False) -> None:
    """Beside or below the axes, where it covers no data."""
    from matplotlib.transforms import ScaledTranslation

    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(entries) // _LEGEND_ROWS}
    if below:
        drop = ScaledTranslation(0, -3 * float(ax.xaxis.label.get_fontsize()) / 72, ax.figure.dpi_scale_trans)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + drop, "ncols": 3}
    handles = [handle for handle, _ in entries]
    # The names come afterwards: matplotlib would drop one that starts with "_".
    legend = ax.legend(handles, ["name"] * len(entries), frameon=False, fontsize="small", handletextpad=0.4, **place)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **PLAIN)
