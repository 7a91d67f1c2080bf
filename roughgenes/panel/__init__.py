"""A panel that can be saved, and applied to the next cohort."""

from ._panel import Panel

__all__ = ["Panel"]

from . import _index_outcomes  # noqa: F401
