"""Names from the user's data as plain text of bounded length."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a "$" in a name is not a formula
_CHARACTERS_PER_INCH = 12


def shortened(name: Any, most: int = 28) -> str:
    """The middle goes, since long names tend to differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


def set_note(ax: Axes, note: str, *, color: str = "black") -> None:
    """A small title that stays within the width of the axes."""
    lines = textwrap.fill(
        note, max(40, int(_CHARACTERS_PER_INCH * ax.bbox.width / ax.figure.dpi)), max_lines=3, placeholder=" …"
    )
    if lines:
        ax.set_title(lines, fontsize="medium", color=color, **PLAIN)


def set_names_on_x(ax: Axes, positions: Any, names: Sequence[str]) -> None:
    """Level if there is room, otherwise slanted, or upright when they are many. Call it once the limits are set."""
    ax.set_xticks(positions, names, **PLAIN)
    room = np.diff(ax.transData.transform(np.column_stack([positions, positions]))[:, 0]).min(initial=ax.bbox.width)
    width, height = np.max([label.get_window_extent().size for label in ax.get_xticklabels()], axis=0)
    if room < 1.7 * height:
        ax.set_xticks(positions, names, rotation=90, fontsize="small", **PLAIN)
    elif room < width + height / 2:
        ax.set_xticks(positions, names, rotation=45, ha="right", rotation_mode="anchor", **PLAIN)


def set_names_on_y(ax: Axes, names: Sequence[str]) -> None:
    """One row for each name, the first on top."""
    ax.set_yticks(range(len(names)), names, fontsize="medium" if len(names) <= 20 else "small", **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
