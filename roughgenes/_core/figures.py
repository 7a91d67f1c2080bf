"""Figures that need no screen."""

from typing import Any

RESIZABLE = "roughgenes-figure"  # the id of a figure that a plot may resize


def detached_axes() -> Any:
    """Axes made without pyplot: no backend starts and no window opens."""
    from matplotlib.figure import Figure

    return Figure(gid=RESIZABLE).add_subplot()
