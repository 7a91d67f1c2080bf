"""Imports the modules that register other outcomes."""

from . import regression  # noqa: F401
