"""Colours and markers. Series differ in shape as well as colour, so that none is told by hue alone."""

from typing import Any

GREY, DARK, BLUE, VERMILION = "#b4b4b4", "#444444", "#0072b2", "#d55e00"
# Okabe and Ito's colours, then Paul Tol's muted ones: both sets are made for colour-blind readers.
_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", VERMILION, "#332288")
_MORE_COLOURS = ("#ddcc77", "#882255", "#999933", "#44aa99", "#777777", "#aa4499", "#117733")
_MARKERS = (*"os^Dv<>PXp*dh", (4, 1, 0))
N_STYLES = len(_MARKERS)  # after so many series they repeat


def series_style(index: int) -> dict[str, Any]:
    colours = _COLOURS + _MORE_COLOURS
    return {"color": colours[index % len(colours)], "marker": _MARKERS[index % len(_MARKERS)]}
