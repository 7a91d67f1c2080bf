"""Where the markers are kept."""

from .records import _WRITTEN_BY

MARKERS = "roughgenes_markers"
_WRITTEN_BY[MARKERS] = "markers"
