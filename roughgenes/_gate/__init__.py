"""The input gate: every matrix and its labels are checked and converted here, once."""

from .data import Data
from .genes import gene_positions
from .labels import Labels, encode_labels
from .view import View

__all__ = ["Data", "Labels", "View", "encode_labels", "gene_positions"]
