from ._design import confused_pairs, load

__all__ = ["confused_pairs", "load"]
