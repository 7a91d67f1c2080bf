"""Scores of single genes, written to `var`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .._adata.inputs import read_data
from .._adata.provenance import note_scores
from .._adata.records import check_key, column_name, target
from .._core.threads import threads
from .._gate import Data
from ..scores import independence as correlations
from ..scores import weights

Columns = dict[str, np.ndarray]


def _distinctiveness(data: Data, weight: str) -> np.ndarray:
    result = weights.distinctiveness(data.given.matrix, data.given.moments, data.y, weight)
    lowest = 0.5 if weight == "wilcoxon" and len(data.classes) == 2 else 0
    return np.where(data.eligible, result, lowest)


def independence_columns(data: Data, weight: str) -> Columns:
    distinct, apart = _distinctiveness(data, weight), np.zeros(data.raw.n_genes)
    genes, moments = np.flatnonzero(data.eligible), data.given.moments
    apart[genes] = correlations.independence(data.given.matrix, genes, moments, distinct[genes])
    return {"distinctiveness": distinct, "independence": apart, "score": distinct * apart}


def write_scores(adata: AnnData, data: Data, columns: Columns, groupby: str) -> None:
    for name, values in columns.items():
        adata.var[name] = values if data.mask is None else np.where(data.mask, values, np.nan)
        note_scores(adata, name, groupby)


def _score(
    adata: AnnData, groupby: str, compute: Callable[[Data], Columns], copy: bool, n_jobs: int | None, **options: Any
) -> AnnData | None:
    with threads(n_jobs):
        data, _ = read_data(adata, groupby, **options)
        columns = compute(data)
    adata = target(adata, copy)
    write_scores(adata, data, columns, groupby)
    return adata if copy else None


def snr(
    adata: AnnData,
    groupby: str,
    *,
    classes: Sequence[Any] | None = None,
    covariates: str | Sequence[str] | None = None,
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
    n_jobs: int | None = None,
) -> AnnData | None:
    """Write each gene's signal-to-noise ratio, ``|m1 - m0| / (s1 + s0)``, to ``var["snr"]`` or ``var[key_added]``.

    With more classes, the largest value of one class against the rest counts. A constant gene scores 0.
    See `select` for the parameters.
    """
    check_key(key_added)
    options = {"classes": classes, "covariates": covariates, "normalize": normalize, "layer": layer}
    return _score(
        adata, groupby, lambda data: {key_added or "snr": data.snr}, copy, n_jobs, mask_var=mask_var, **options
    )


def distinctiveness(
    adata: AnnData,
    groupby: str,
    *,
    weight: str = "wilcoxon",
    classes: Sequence[Any] | None = None,
    covariates: str | Sequence[str] | None = None,
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
    n_jobs: int | None = None,
) -> AnnData | None:
    """Write how well each gene alone parts the classes to ``var["distinctiveness"]`` or ``var[key_added]``.

    ``weight`` is ``"wilcoxon"`` (the AUC; Kruskal-Wallis H for more than two classes), ``"d_score"``,
    ``"mutual_info"`` (in bits) or ``"symmetric_uncertainty"``. See `select` for the other parameters.
    """

    def compute(data: Data) -> Columns:
        return {key_added or "distinctiveness": _distinctiveness(data, weight)}

    check_key(key_added)
    options = {"classes": classes, "covariates": covariates, "normalize": normalize, "layer": layer}
    return _score(adata, groupby, compute, copy, n_jobs, mask_var=mask_var, **options)


def independence(
    adata: AnnData,
    groupby: str,
    *,
    weight: str = "wilcoxon",
    classes: Sequence[Any] | None = None,
    covariates: str | Sequence[str] | None = None,
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
    n_jobs: int | None = None,
) -> AnnData | None:
    """Write ``distinctiveness``, ``independence`` and their product ``score`` to ``var``.

    Independence is ``exp(-r)``, r being a gene's largest absolute correlation with a more distinctive gene.
    Time grows with the square of the number of genes. See `select` for the parameters.
    """

    def compute(data: Data) -> Columns:
        return {column_name(name, key_added): values for name, values in independence_columns(data, weight).items()}

    check_key(key_added)
    options = {"classes": classes, "covariates": covariates, "normalize": normalize, "layer": layer}
    return _score(adata, groupby, compute, copy, n_jobs, mask_var=mask_var, **options)
