"""Logged intensities that remember the values as given.

The published methods are defined on intensities as given, and classifiers work best on their logs. In a Pipeline
both read the Normalizer's output, so that output carries its input along for the selector.
"""

from typing import Any

import numpy as np

from .._core.matrix import Matrix


class LoggedIntensities(np.ndarray):
    """Slices, copies and results of arithmetic do not inherit `source`."""

    source: Matrix | None = None


def remembering(logged: np.ndarray, source: Matrix) -> np.ndarray:
    result = logged.view(LoggedIntensities)
    result.source = source
    result.flags.writeable = False  # an edit in place would leave `source` behind
    return result


def before_normalizer(values: Any) -> tuple[Matrix, str] | None:
    """The values that a Normalizer was given, and their kind."""
    if isinstance(values, LoggedIntensities) and values.source is not None:
        return values.source, "intensities"
    return None
