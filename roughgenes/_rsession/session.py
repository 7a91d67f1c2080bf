"""The R of this process: one that Python starts, or the one that has started Python."""

import atexit
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from .locate import BRIDGE_SOURCE, check_rpy2, r_home

# The files of the R package that Python needs as well, in the order in which R reads them.
_SHARED_FILES = ("containers.R", "counts.R", "parts.R", "seurat.R")
# Starting rpy2 changes these for the processes started later; a child Python then loads the wrong libpython.
_KEPT_VARIABLES = ("LD_LIBRARY_PATH", "R_SESSION_TMPDIR")

_run_in_host: Callable[[], Any] | None = None


@contextmanager
def _variables_kept() -> Iterator[None]:
    before = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        for name in _KEPT_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _quiet_rpy2() -> Iterator[None]:
    """It warns about R's environment variables, and that R already runs."""
    rpy2_log = logging.getLogger("rpy2")
    level = rpy2_log.level
    rpy2_log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        rpy2_log.setLevel(level)


def _import_rinterface() -> Any:
    try:
        import rpy2.rinterface
    except Exception as error:  # cffi's error for a function that R lacks has no public class
        raise RuntimeError(
            f"rpy2 does not load with this R: {error}. Its part rpy2-rinterface needs R 4.5 from version 3.6.6 on. "
            "With an older R: pip install rpy2 'rpy2-rinterface<3.6.6'"
        ) from error
    return rpy2.rinterface


@cache
def rinterface() -> Any:
    """rpy2's low-level interface, with R running."""
    check_rpy2()
    if home := r_home():
        os.environ["R_HOME"] = home
    with _quiet_rpy2(), _variables_kept():
        ri = _import_rinterface()
        if not ri.embedded.isinitialized() and ri.initr() is None:  # R is the host, and ends by itself
            atexit.unregister(ri.endr)
    return ri


@cache
def r_functions() -> Any:
    """The R code that Python calls. It is read from source, so the R package need not be installed."""
    ri = rinterface()
    functions = ri.baseenv["new.env"](parent=ri.baseenv)
    for path in [*(BRIDGE_SOURCE / "R" / name for name in _SHARED_FILES), *Path(__file__).parent.glob("*.R")]:
        ri.baseenv["sys.source"](str(path), functions)
    return functions


def evaluate_through(run_in_host: Callable[[], Any]) -> None:
    """Leave R's evaluations to reticulate, which wraps `run_pending` of session.R as `run_in_host`.

    rpy2 lets go of the interpreter's lock while R works. If R then collects an object of an older reticulate, which
    counts on holding that lock, Python aborts.
    """
    global _run_in_host
    _run_in_host = run_in_host


def evaluate(name: str, *arguments: Any) -> Any:
    """Call a function of ours that is not expected to fail."""
    ri, functions = rinterface(), r_functions()
    with ri.openrlib.rlock:
        if _run_in_host is None:
            return functions[name](*arguments)
        pending = functions["pending"]  # a list, since rpy2 copies what it puts into an environment
        pending[0] = ri.ListSexpVector([functions[name], *arguments])
        try:
            _run_in_host()
            return functions["answer"]
        finally:
            pending[0] = functions["answer"] = ri.NULL


def call_r(name: str, *arguments: Any) -> Any:
    """Call one of our R functions on R values. Its warnings and errors become Python's."""
    value, error, warned = evaluate("guarded", r_functions()[name], *arguments)
    for message in warned:
        warnings.warn(message, stacklevel=3)
    if len(error):
        raise ValueError(error[0])
    return value
