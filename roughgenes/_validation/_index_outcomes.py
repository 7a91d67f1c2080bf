"""Imports the modules that register other outcomes."""

from . import graded  # noqa: F401
