"""The one function that the R package calls: convert, call the public function of that name, convert back."""

import re
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from tqdm import tqdm

import roughgenes as rg

from .._rsession.from_values import python_value, strings
from .._rsession.objects import anndata_view, r_object
from .._rsession.session import r_functions, rinterface
from .._rsession.to_values import r_columns, r_value
from ..selectors import by_name
from . import host
from .figures import figure_for_r


def _option(value: Any) -> Any:
    """As a Python user would write it: R has no lists of scalars, and its 5 is a float."""
    if isinstance(value, dict):
        return {name: _option(item) for name, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return value
    if isinstance(value, list) or np.ndim(value):
        return [_option(item) for item in value]
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _options(given: Any) -> dict[str, Any]:
    options = _option(python_value(given) or {})
    if isinstance(methods := options.get("methods"), dict):  # R's stand-in for selector objects
        for name, settings in methods.items():
            if isinstance(settings, dict):
                settings = {"random_state": options.get("random_state", 0), **settings}
                methods[name] = by_name(settings.pop("method", name), **settings)
    return options


def _column_changes(before: pd.DataFrame, after: pd.DataFrame) -> Any:
    """New and changed columns, and NULL for each that is gone."""
    changed = [name for name in after if name not in before or not after[name].array.equals(before[name].array)]
    columns = dict(zip(changed, r_columns({name: after[name] for name in changed}), strict=True))
    return {**dict.fromkeys(name for name in before if name not in after), **columns}


def _run_tool(tool: Callable[..., Any], adata: AnnData, **options: Any) -> dict[str, Any]:
    obs, var, uns = adata.obs.copy(deep=False), adata.var.copy(deep=False), dict(adata.uns)
    return {
        "returned": tool(adata, **options),
        "genes": _column_changes(var, adata.var),
        "samples": _column_changes(obs, adata.obs),
        "results": {key: record for key, record in adata.uns.items() if record is not uns.get(key)},
    }


def _described(panel: Any, levels: list[str] | None) -> dict[str, Any]:
    if levels is not None:
        panel.provenance["levels"] = levels  # of the user's factor; the panel's file keeps them for R
    described = {name: getattr(panel, name) for name in ("genes", "reference_genes", "classes", "provenance")}
    return {**described, "kind": panel.kind, "summary": repr(panel), "json": panel.to_json()}


def _result(name: str, *adata: AnnData, **options: Any) -> Any:
    owner = rg.Panel.from_json(options.pop("json")) if name.startswith("panel.") else rg
    function = attrgetter(name.removeprefix("panel."))(owner)
    if name.startswith("tl."):
        return _run_tool(function, *adata, **options)
    if name.startswith("pl."):
        return figure_for_r(function, *adata, **options)
    levels = options.pop("levels", None) if name.startswith("Panel.") else None
    result = function(*adata, **options)
    if isinstance(result, AnnData):
        return r_object(result)
    return _described(result, levels) if name.startswith("Panel.") else result


def _message(error: Exception) -> str:
    return str(error) if re.search(r"\w \w", str(error)) else f"{type(error).__name__}: {error}"


def _serve(name: Any, parts: Any, options: Any) -> Any:
    """Nothing may be raised here: rpy2 would only log it."""
    notes: list[dict[str, str]] = []
    try:
        with host.python_interrupts(), host.no_threads_left(), host.collected_notes(notes):
            adata = [anndata_view(parts)] if len(parts) else []
            outcome = {"value": r_value(_result(strings(name)[0], *adata, **_options(options)))}
    except KeyboardInterrupt:
        outcome = {"interrupted": True}
    except Exception as error:
        outcome = {"error": _message(error)}
    return r_value({**outcome, "notes": notes or None})


@cache  # keeps the entry alive
def attach() -> Any:
    """Let ``library(roughgenes)`` work in this process. Call it first when the R code runs inside rpy2.

    Returns
    -------
    The R function through which the R package calls Python. Most callers ignore it.

    Examples
    --------
    >>> import roughgenes as rg
    >>> _ = rg.r.attach()
    """
    tqdm.monitor_interval = 0  # its watcher thread would outlive the call
    with host.python_interrupts():  # rpy2 takes Ctrl-C for Python when it starts
        ri = rinterface()
    entry = ri.rternalize(_serve)
    options = {"entry": entry, "python_version": rg.__version__, "run_pending": r_functions()["run_pending"]}
    ri.baseenv["options"](r_value({f"roughgenes.{name}": value for name, value in options.items()}))
    return entry
