"""Names beside points, kept off each other and off the points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._style import DARK
from ._text import PLAIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ANGLES = np.radians([0, 30, -30, 180, 150, 210, 60, -60, 120, 240, 90, -90])
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_DISTANCES = np.array([5, 11, 18, 26, 36, 48, 62, 78, 96, 120])  # in points
_POINT_RADIUS = 3


def add_callouts(ax: Axes, points: np.ndarray, names: Sequence[str]) -> None:
    """Name the first points, each at the nearest free place. Call it once the limits of the axes are set."""
    ax.autoscale_view()
    pixels_per_point = ax.figure.dpi / 72
    anchors, frame = ax.transData.transform(points) / pixels_per_point, ax.bbox.get_points() / pixels_per_point
    taken_centres, taken_halves = anchors, np.full(anchors.shape, _POINT_RADIUS)
    for point, anchor, name in zip(points, anchors, names, strict=False):
        text = ax.annotate(name, point, (0, 0), textcoords="offset points", fontsize="small", **PLAIN)
        half = text.get_window_extent().size / pixels_per_point / 2 + 1
        to_edge = _DIRECTIONS / np.abs(_DIRECTIONS).max(1, keepdims=True) * half
        offsets = (_DISTANCES[:, None, None] * _DIRECTIONS + to_edge).reshape(-1, 2)
        centres = anchor + offsets
        inside = ((centres - half >= frame[0]) & (centres + half <= frame[1])).all(1)
        covers = (np.abs(centres[:, None] - taken_centres) < half + taken_halves).all(2).any(1)
        if not len(free := np.flatnonzero(inside & ~covers)):
            text.remove()
            continue
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
        text.set(position=offsets[free[0]], ha="center", va="center", bbox=backing, zorder=6, in_layout=False)
        if (distance := free[0] // len(_ANGLES)) > 0:
            end = _DISTANCES[distance] * _DIRECTIONS[free[0] % len(_ANGLES)]
            line = {"arrowstyle": "-", "color": DARK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": _POINT_RADIUS}
            ax.annotate("", point, end, textcoords="offset points", arrowprops=line, zorder=5, in_layout=False)
        taken_centres, taken_halves = np.vstack([taken_centres, centres[free[0]]]), np.vstack([taken_halves, half])
