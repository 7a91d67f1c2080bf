"""The R of this process: one that Python starts, or the one that has started Python."""

import atexit
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, PYFUNCTYPE, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from .locate import BRIDGE_SOURCE, check_rpy2


@contextmanager
def _library_path_kept() -> Iterator[None]:
    """rpy2 adds the system's folders for the processes started later; a child Python then loads the wrong libpython."""
    before = os.environ.get("LD_LIBRARY_PATH")
    try:
        yield
    finally:
        os.environ.pop("LD_LIBRARY_PATH", None)
        if before is not None:
            os.environ["LD_LIBRARY_PATH"] = before


@cache
def rinterface() -> Any:
    """rpy2's low-level interface, with R running."""
    check_rpy2()
    import rpy2.rinterface as ri

    rpy2_log = logging.getLogger("rpy2")
    level = rpy2_log.level
    with warnings.catch_warnings(action="ignore"):  # about R's environment variables, or that R already runs
        rpy2_log.setLevel(logging.ERROR)
        if ri.embedded.isinitialized():
            pass
        elif ri.openrlib.rlib.R_NilValue == ri.embedded.ffi.NULL:
            with _library_path_kept():
                ri.initr()
        else:  # R is the host: its environment is set, and it ends by itself.
            ri.initr_simple()
            atexit.unregister(ri.endr)
        rpy2_log.setLevel(level)
    return ri


@cache
def _try_eval() -> Any:
    """R's evaluator, called with the interpreter's lock held.

    rpy2 lets go of the lock, and then Python aborts if R collects an object of reticulate's.
    """
    ri = rinterface()
    address = int(ri.embedded.ffi.cast("uintptr_t", ri.embedded.ffi.addressof(ri.openrlib.rlib, "R_tryEval")))
    return PYFUNCTYPE(c_void_p, c_void_p, c_void_p, POINTER(c_int))(address)


def evaluate(name: str, *arguments: Any, where: Any = None) -> Any:
    """Call a function of ours or of base R that is not expected to fail."""
    ri, failed, where = rinterface(), c_int(), _functions() if where is None else where
    wrap = ri.conversion._cdata_to_rinterface
    with ri.openrlib.rlock:
        call = wrap(ri._rinterface.build_rcall(ri.SexpSymbol(name).__sexp__._cdata, arguments))
        result = _try_eval()(call.rid, where.rid, failed)
        if failed:
            raise RuntimeError(f"R failed in {name}(); its own message is above.")
        return wrap(ri.embedded.ffi.cast("SEXP", result))


@cache
def _functions() -> Any:
    """The R code that Python calls. It is read from source, so the R package need not be installed."""
    ri = rinterface()
    functions = evaluate("new.env", where=ri.baseenv)
    for path in [BRIDGE_SOURCE / "R" / "containers.R", *Path(__file__).parent.glob("*.R")]:
        evaluate("sys.source", ri.StrSexpVector([str(path)]), functions, where=ri.baseenv)
    return functions


def call_r(name: str, *arguments: Any) -> Any:
    """Call one of our R functions on R values. Its warnings and errors become Python's."""
    value, error, warned = evaluate("guarded", rinterface().SexpSymbol(name), *arguments)
    for message in warned:
        warnings.warn(message, stacklevel=3)
    if len(error):
        raise ValueError(error[0])
    return value
