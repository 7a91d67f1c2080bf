"""Resampling: the splits, the one fold loop, and what its predictions add up to."""

from . import classification, graded  # noqa: F401  (each kind of outcome registers its metrics)
