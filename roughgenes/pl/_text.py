"""Names from the user's data as plain text of bounded length."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a "$" in a name is not a formula
_CHARACTERS_PER_INCH = 12


def shortened(name: Any, most: int = 28) -> str:
    """The middle goes, since long names tend to differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


def _width_in_characters(ax: Axes) -> int:
    return int(_CHARACTERS_PER_INCH * ax.bbox.width / ax.figure.dpi)


def set_note(ax: Axes, note: str, *, color: str = "black") -> None:
    """A small title that stays within the width of the axes."""
    lines = textwrap.fill(note, max(40, _width_in_characters(ax)), max_lines=3, placeholder=" …")
    ax.set_title(lines, loc="left", fontsize="medium", color=color, **PLAIN)


def set_names_on_x(ax: Axes, positions: Any, names: Sequence[str]) -> None:
    """Level if there is room, otherwise slanted, or upright when they are many."""
    room = _width_in_characters(ax) / len(names)
    turned: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if room < 3:
        turned = {"rotation": 90, "fontsize": "small"}
    ax.set_xticks(positions, names, **PLAIN, **({} if max(map(len, names)) < 0.85 * room else turned))


def set_names_on_y(ax: Axes, names: Sequence[str]) -> None:
    """One row for each name, the first on top."""
    ax.set_yticks(range(len(names)), names, fontsize="medium" if len(names) <= 20 else "small", **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
