"""Small, non-redundant gene panels that tell classes of samples apart."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Panel", "datasets", "get", "pl", "pp", "r", "read", "report", "selectors", "tl"]

if TYPE_CHECKING:
    from . import datasets, get, pl, pp, r, selectors, tl
    from ._report import report
    from .io import read
    from .panel import Panel

_DEFINED_IN = {"Panel": "panel", "read": "io", "report": "_report"}


def _load(module: str) -> Any:
    # Importing makes many objects and no garbage; collecting meanwhile costs a fifth of the time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return import_module(f".{module}", __name__)
    finally:
        if was_enabled:
            gc.enable()


def __getattr__(name: str) -> Any:
    # Everything loads on first use, so that `roughgenes --help` does not wait for NumPy.
    if name in _DEFINED_IN:
        return getattr(_load(_DEFINED_IN[name]), name)
    if name in __all__:
        return _load(name)
    raise AttributeError(f"module 'roughgenes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
