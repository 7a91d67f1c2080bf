"""Imports the modules that register other outcomes."""

from ._calls import ClassCalls

Output = ClassCalls
