"""Figures that need no screen."""

from typing import Any

RESIZABLE = "roughgenes-figure"  # the id of a figure that a plot may resize
DETACHED = "roughgenes-detached-figure"  # and of one that nobody changes afterwards


def detached_axes() -> Any:
    """Axes made without pyplot: no backend starts and no window opens."""
    from matplotlib.figure import Figure

    return Figure(gid=DETACHED).add_subplot()
