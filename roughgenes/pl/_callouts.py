"""Names beside points, kept off each other and off the points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._style import DARK
from ._text import PLAIN, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ANGLES = np.radians([0, 30, -30, 180, 150, 210, 60, -60, 120, 240, 90, -90])
_DISTANCES = np.array([5, 11, 18, 26, 36, 48, 62, 78, 96, 120])  # in points
_LEADERS = np.kron(_DISTANCES[:, None], np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]))  # the shortest first
_LONGEST = 20
_POINT_RADIUS = 3


def _overlapping(centres: np.ndarray, half: Any, boxes: np.ndarray) -> np.ndarray:
    """For each of the centres; `boxes` has rows of centre and half size."""
    return (np.abs(centres[..., None, :] - boxes[:, :2]) < half + boxes[:, 2:]).all(-1).any(-1)


def add_callouts(ax: Axes, points: np.ndarray, names: Sequence[str]) -> int:
    """Name the first points, each at the nearest free place, and count those that found one.

    Call it once the limits of the axes are set.
    """
    ax.autoscale_view()
    pixels_per_point = ax.figure.dpi / 72
    anchors, frame = ax.transData.transform(points) / pixels_per_point, ax.bbox.get_points() / pixels_per_point
    marks, labels = np.hstack([anchors, np.full(anchors.shape, _POINT_RADIUS)]), np.zeros((0, 4))
    for point, anchor, name in zip(points, anchors, names, strict=False):
        text = ax.annotate(shortened(name, _LONGEST), point, (0, 0), textcoords="offset points", size="small", **PLAIN)
        half = np.array(text.get_window_extent().size) / pixels_per_point / 2 + 1
        offsets = _LEADERS + _LEADERS / np.abs(_LEADERS).max(1, keepdims=True) * half
        centres, paths = anchor + offsets, anchor + _LEADERS[:, None] * np.linspace(0.1, 1, 16)[:, None]
        inside = ((centres - half >= frame[0]) & (centres + half <= frame[1])).all(1)
        blocked = _overlapping(centres, half, np.vstack([marks, labels])) | _overlapping(paths, 0, labels).any(1)
        if not len(free := np.flatnonzero(inside & ~blocked)):
            text.remove()
            continue
        place, backing = free[0], {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
        text.set(position=offsets[place], ha="center", va="center", bbox=backing, zorder=6, in_layout=False)
        labels = np.vstack([labels, [*centres[place], *half]])
        if place >= len(_ANGLES):
            line = {"arrowstyle": "-", "color": DARK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": _POINT_RADIUS}
            ax.annotate("", point, _LEADERS[place], textcoords="offset points", arrowprops=line, in_layout=False)
            marks = np.vstack([marks, np.pad(paths[place], [(0, 0), (0, 2)])])
    return len(labels)
