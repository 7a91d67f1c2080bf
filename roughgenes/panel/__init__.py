"""A panel that can be saved, and applied to the next cohort."""

from ._panel import Panel
from ._validation import Validation

__all__ = ["Panel", "Validation"]
