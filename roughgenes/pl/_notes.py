"""The title of a plot of results, which says so if they are too good."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._style import VERMILION
from ._text import set_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHOSEN_ON_THEM = "the genes were chosen on the test samples too"
TRAINED_ON_THEM = "the panel was trained on samples of this cohort"


def set_honest_note(ax: Axes, note: str, flaw: str) -> None:
    if flaw:
        set_note(ax, f"Optimistic: {flaw}. {note}", color=VERMILION)
    else:
        set_note(ax, note)
