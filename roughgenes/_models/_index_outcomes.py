"""Imports the modules that register other outcomes."""
