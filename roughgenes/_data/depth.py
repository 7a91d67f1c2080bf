"""Decide, on training samples, whether their brightness or depth follows the outcome and has to be taken out."""

import logging
from typing import NamedTuple

import numpy as np

from .._core.notes import Note
from .._core.options import option
from .brightness import brightness_contrast
from .coding import USUAL_BASE, base_of_logged_counts
from .expression import Expression
from .outcome import Outcome
from .strata import Contrast, moments_by
from .tallies import has_zeros

_FEWEST_TO_LEVEL = 100  # genes; fewer log values that all rise together are more likely a signature


class Brightness(NamedTuple):
    expression: Expression
    contrast: Contrast | None = None

    def notes(self, outcome: Outcome) -> list[Note]:
        if self.contrast is None:
            return []
        start = f"The genes as a whole are higher {self.contrast.named(outcome)}."
        if self.expression.is_levelled:
            end = (
                "That is taken for depth or brightness, and removed from each sample. "
                f"{option('normalize', None)} keeps it."
            )
            return [Note(f"{start} {end}")]
        end = (
            "In so few log values that counts as signal. Depth or brightness would look the same: are they normalised?"
        )
        return [Note(f"{start} {end}", logging.WARNING)]


def against_brightness(expression: Expression, strata: np.ndarray) -> Brightness:
    """Set to lose its brightness if that follows the strata. Values that are even stay exactly as given."""
    kind = expression.kind
    if expression.normalize is None or kind == "counts":
        return Brightness(expression)
    view = expression.filled
    if (tallies := expression.tallies) is not None and tallies.looks_like_cells:
        # Their depth is no common factor. It can be taken out only by going back to the counts.
        base = base_of_logged_counts(view.moments) if kind == "log" else None
        if base is None or (found := tallies.seen_contrast(strata)) is None:
            return Brightness(expression)
        return Brightness(expression.decided(levelled_for=found, log_base=base), found)
    moments = moments_by(strata, view, expression.groups)
    if (found := brightness_contrast(view, moments, strata, is_log=kind != "intensities")) is None:
        return Brightness(expression)
    if kind != "log":
        return Brightness(expression.decided(levelled_for=found), found)
    base = base_of_logged_counts(view.moments)
    if base is None and expression.raw.n_genes < _FEWEST_TO_LEVEL:
        return Brightness(expression, found)
    if base is None and has_zeros(view.moments):
        base = USUAL_BASE
    return Brightness(expression.decided(levelled_for=found, log_base=base), found)
