"""Resampling: the splits, the one fold loop, and what its predictions add up to."""

from . import classification  # each kind of outcome registers its metrics

__all__ = ["classification"]

from . import _index_outcomes  # noqa: F401
