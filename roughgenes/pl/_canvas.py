"""The axes to draw on, and their legend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.figures import DETACHED, RESIZABLE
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
    origin = figure.get_gid()
    if origin in (RESIZABLE, DETACHED):
        figure.set(gid=None, layout_engine="none", size_inches=(width, height))
        figure.subplots_adjust(0, 0, 1, 1)
    ax.spines[["top", "right"]].set_visible(False)
    yield ax
    if origin == RESIZABLE:  # the user may go on to change it, so its layout has to follow
        figure.set(size_inches=figure.get_tightbbox().size + _MARGIN_INCHES, layout_engine="constrained")
    elif origin == DETACHED:  # it is only saved, and a layout engine would measure it three more times
        whole = figure.get_tightbbox().padded(_MARGIN_INCHES / 2)
        figure.set(size_inches=whole.size, layout_engine=None)
        ax.set_position(np.concatenate([-whole.p0, (width, height)]) / np.tile(whole.size, 2))


def scatter(ax: Axes, points: np.ndarray, **style: Any) -> Any:
    return ax.scatter(points[:, 0], points[:, 1], **{"rasterized": len(points) > RASTER_FROM, **style})


def add_legend(
    ax: Axes,
    entries: Sequence[tuple[Any, str]],
    *,
    below: bool = False,
    n_columns: int | None = None,
    indent: float = 0,
) -> None:
    """Beside or below the axes, where it covers no data. Beside them, `indent` is the gap in inches."""
    from matplotlib.transforms import ScaledTranslation

    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(entries) // _LEGEND_ROWS}
    place["bbox_transform"] = ax.transAxes + ScaledTranslation(indent, 0, ax.figure.dpi_scale_trans)
    if below:
        drop = ScaledTranslation(0, -3 * float(ax.xaxis.label.get_fontsize()) / 72, ax.figure.dpi_scale_trans)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + drop, "ncols": 3}
    place["ncols"] = n_columns or place["ncols"]
    handles = [handle for handle, _ in entries]
    # The names come afterwards: matplotlib would drop one that starts with "_".
    legend = ax.legend(handles, ["name"] * len(entries), frameon=False, fontsize="small", handletextpad=0.4, **place)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **PLAIN)
