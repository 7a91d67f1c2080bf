"""The input gate: values, outcome and design are checked and converted here, once."""

from .classes import Classes, encode_classes
from .data import Data
from .design import Design
from .expression import Expression
from .genes import gene_positions
from .outcome import Outcome, Split
from .view import View

__all__ = ["Classes", "Data", "Design", "Expression", "Outcome", "Split", "View", "encode_classes", "gene_positions"]
