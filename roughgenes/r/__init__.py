"""R from Python: limma, Bioconductor's containers, and the set-up of the R package.

Needs R and the extra ``[r]``. R starts when it is first used.
"""

import lazy_loader

# `roughgenes rscript` only starts R, and should not wait for NumPy first.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
