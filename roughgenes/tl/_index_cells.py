from ._markers import markers

__all__ = ["markers"]
