"""The values of an AnnData, with what the object knows about them."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.containers import as_matrix
from .._data import Expression
from .._data.kind import Finding
from .._data.tallies import tally
from .columns import values_of
from .symbols import usual_symbols

#: The key in `uns` under which a reader says that `X` holds "counts" or "ct" values.
VALUES = "roughgenes_values"
_NAMES_LOGS = re.compile(r"log|vst|rlog|scale|resid", re.IGNORECASE)
_NAMES_COUNTS = re.compile(r"count|umi|[ct]pm|[fr]pkm|spliced", re.IGNORECASE)


def _known(adata: AnnData, layer: str | None) -> Iterator[Finding]:
    """The latest step first. A layer has only its name: `uns` does not say which layer a step was applied to."""
    if layer is not None:
        if _NAMES_LOGS.search(layer):
            yield Finding("log", "the layer's name")
        elif _NAMES_COUNTS.search(layer):
            yield Finding("counts", "the layer's name")
        return
    if "log1p" in adata.uns:
        yield Finding("log", "uns['log1p']")
    if isinstance(as_read := adata.uns.get(VALUES), str) and as_read in ("counts", "ct"):
        yield Finding("ct" if as_read == "ct" else "counts", "their format")


def _spelling(wanted: str, names: Iterable[str]) -> str | None:
    """`wanted` itself, or else the first name that differs only by case, punctuation or a plural."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", str(name)).lower().removesuffix("s")

    alike = [name for name in names if letters(name) == letters(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


def _numbers(obs: pd.DataFrame, wanted: str) -> np.ndarray | None:
    if (name := _spelling(wanted, obs.columns)) is None:
        return None
    return pd.to_numeric(obs[name], errors="coerce").to_numpy(float, na_value=np.nan)


def _size_factors(adata: AnnData, layer: str | None) -> np.ndarray | None:
    """As scran, DESeq2, PyDESeq2 or edgeR leave them."""
    if (factors := _numbers(adata.obs, "size_factor")) is not None:
        return factors
    if (name := _spelling("size_factor", adata.obsm)) is not None and np.size(adata.obsm[name]) == adata.n_obs:
        return np.ravel(adata.obsm[name])
    if (corrections := _numbers(adata.obs, "norm.factors")) is None or (
        corrections == 1
    ).all():  # edgeR's, not yet computed
        return None
    libraries = _numbers(adata.obs, "lib.size")
    return corrections * (tally(as_matrix(values_of(adata, layer))).totals if libraries is None else libraries)


def read_expression(adata: AnnData, layer: str | None, normalize: str | None) -> Expression:
    return Expression.check(
        values_of(adata, layer),
        normalize=normalize,
        genes=adata.var_names,
        size_factors=_size_factors(adata, layer),
        samples=adata.obs_names,
        symbols=usual_symbols(adata.var),
        known=list(_known(adata, layer)),
    )
