"""Models: fitted on a few genes, they score new samples. One procedure makes them for the folds and for the file."""

from . import regression, transfer  # noqa: F401  (they register other outcomes, and several studies)
