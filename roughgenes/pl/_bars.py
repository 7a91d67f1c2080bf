"""Columns of `obs` as coloured bars above a heat map."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.options import option
from .._data.levels import factorize
from ._style import series_style
from ._text import shortened

_MOST_LEVELS = 30
_FEWEST_FOR_SHADES = 9  # different numbers; fewer are taken for groups
_SHADES = ("Greys", "Greens", "Purples")
_PALEST = 0.15  # of a scale of shades, so that only a gap is white


class Bar(NamedTuple):
    name: str
    keys: np.ndarray  # by sample: what it is sorted by
    colours: np.ndarray  # samples x RGB
    entries: list[tuple[str, str]]  # of the legend: a colour and its name


def bars_of(columns: list[pd.Series]) -> list[Bar]:
    """Groups take colours that no earlier bar has, as far as they last."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex, to_rgb

    bars: list[Bar] = []
    n_colours = n_shaded = 0
    for column in columns:
        name = shortened(column.name)
        if pd.api.types.is_numeric_dtype(column) and column.nunique() >= _FEWEST_FOR_SHADES:
            keys = column.to_numpy(float, na_value=np.nan)
            low, high = np.nanmin(keys), np.nanmax(keys)
            shades = colormaps[_SHADES[n_shaded % len(_SHADES)]].with_extremes(bad="white")
            colours = shades(_PALEST + (1 - _PALEST) * (keys - low) / (high - low))[:, :3]
            named: list[Any] = [(shades(_PALEST), f"{low:.3g}"), (shades(1.0), f"{high:.3g}")]
            n_shaded += 1
        else:
            keys, levels = factorize(column)
            if len(levels) > _MOST_LEVELS:
                raise ValueError(
                    f"{option('annotate', column.name)} has {len(levels)} values; a bar can show {_MOST_LEVELS}."
                )
            palette = [to_rgb(series_style(n_colours + place)["color"]) for place in range(len(levels))]
            colours = np.array([*palette, to_rgb("white")])[keys]
            named = list(zip(palette, levels, strict=True))
            n_colours += len(levels)
        entries = [(to_hex(colour), f"{name}: {shortened(level)}") for colour, level in named]
        bars.append(Bar(name, keys, colours, entries))
    return bars


def sorted_by(bars: list[Bar], rows: np.ndarray) -> np.ndarray:
    """These samples by the first bar, then by the second, and so on."""
    return rows[np.lexsort([bar.keys[rows] for bar in reversed(bars)])] if bars else rows
