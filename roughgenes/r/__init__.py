"""R from Python: limma, Bioconductor's containers, and the set-up of the R package.

Needs R and the extra ``[r]``. R starts when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._install import run_script, setup

__all__ = ["attach", "from_r", "limma", "limma_candidates", "read_r", "run_script", "setup", "to_r"]

if TYPE_CHECKING:
    from ._bridge import attach
    from ._limma import limma, limma_candidates
    from ._objects import from_r, read_r, to_r

_DEFINED_IN = {"attach": "_bridge", "limma": "_limma", "limma_candidates": "_limma"}


def __getattr__(name: str) -> Any:
    # `roughgenes rscript` only starts R, and should not wait for NumPy first.
    if name not in __all__:
        raise AttributeError(f"module 'roughgenes.r' has no attribute {name!r}")
    return getattr(import_module(f".{_DEFINED_IN.get(name, '_objects')}", __name__), name)
