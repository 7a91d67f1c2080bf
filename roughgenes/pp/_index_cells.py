from ._pseudobulk import pseudobulk

__all__ = ["pseudobulk"]
