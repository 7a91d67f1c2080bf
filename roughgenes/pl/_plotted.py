"""What a plot shows, apart from how it is drawn. matplotlib draws it here, and ggplot2 in the R package."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ._style import VERMILION
from ._text import PLAIN, set_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHOSEN_ON_THEM = "the genes were chosen on the test samples too"
TRAINED_ON_THEM = "the panel was trained on samples of this cohort"


class Note(NamedTuple):
    """The title of a plot."""

    text: str
    is_warning: bool = False


def honest_note(text: str, flaw: str) -> Note:
    """It says so if the results are too good."""
    return Note(f"Optimistic: {flaw}. {text}", True) if flaw else Note(text)


def selection_note(record: Mapping[str, Any], text: str = "") -> Note:
    """With the selection's warning, if it has one."""
    warning = record.get("warning", "")
    return Note(". ".join(filter(None, [text, warning])), bool(warning))


@dataclass(frozen=True)
class Plotted:
    table: pd.DataFrame
    x_label: str
    y_label: str
    note: Note
    extras: dict[str, Any] = field(default_factory=dict)  # further tables and single values

    def set_texts(self, ax: Axes) -> None:
        if self.x_label:
            ax.set_xlabel(self.x_label, **PLAIN)
        if self.y_label:
            ax.set_ylabel(self.y_label, **PLAIN)
        set_note(ax, self.note.text, color=VERMILION if self.note.is_warning else "black")


def in_order(names: Sequence[str], codes: Any = None) -> pd.Categorical:
    """Categories that keep this order; by default one row for each. Names that read the same get a number."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return pd.Categorical.from_codes(np.arange(len(names)) if codes is None else np.asarray(codes, int), distinct)


def stacked(column: str, names: Sequence[str], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table from several, with a first column that tells them apart."""
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, column, in_order(names, np.repeat(np.arange(len(tables)), [len(one) for one in tables])))
    return table


def groups(table: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each category, also of an empty one."""
    codes = table[column].cat.codes.to_numpy()
    return [(name, table[codes == code]) for code, name in enumerate(table[column].cat.categories)]


def jitter(n: int) -> np.ndarray:
    """Evenly scattered in (-0.5, 0.5), and the same on every run."""
    return (0.5 + np.arange(n) * (5**0.5 - 1) / 2) % 1 - 0.5
