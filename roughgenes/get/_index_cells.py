from ._design import confused_pairs, load
from ._markers import gates, marker_genes, markers
from ._subjects import subject_calls

__all__ = ["confused_pairs", "gates", "load", "marker_genes", "markers", "subject_calls"]
