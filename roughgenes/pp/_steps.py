"""Imputing, scaling and discretising an AnnData."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._anndata.columns import obs_column, values_of
from .._anndata.records import check_target, target
from .._core.checks import check_choice, check_count
from .._core.containers import as_matrix
from .._core.matrix import Matrix, as_dense
from .._data import View, encode_classes
from .._data.view import complete, filled
from .._stats import discrete
from .._stats.scaling import scaled


def _completed(adata: AnnData, layer: str | None) -> View:
    return complete(as_matrix(values_of(adata, layer)), np.zeros(adata.n_obs, int), adata.var_names)


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix.columns(np.arange(matrix.n_genes), copies=2)


def _lowest(matrix: Matrix) -> float:
    lows = matrix.in_small_chunks().map(lambda chunk, _: np.fmin.reduce(as_dense(chunk), axis=None))
    return float(np.nan_to_num(np.fmin.reduce(list(lows))))


def whole(matrix: Matrix) -> Any:
    """A new array in memory, sparse if the matrix is."""
    chunks = list(matrix.map(lambda chunk, _: chunk))
    return sparse.vstack(chunks, format="csr").copy() if sparse.issparse(chunks[0]) else np.concatenate(chunks)


def _write(adata: AnnData, values: Any, layer: str | None, key_added: str | None, copy: bool) -> AnnData | None:
    check_target(adata, key_added, copy)
    adata = target(adata, copy)
    if name := key_added or layer:
        adata.layers[name] = values
    elif adata.isbacked or adata.is_view:  # the write would go through to the file or to the parent object
        raise ValueError("X of a view or a backed object is not replaced. Pass copy=True or key_added=.")
    else:
        adata.X = values
    return adata if copy else None


def impute(
    adata: AnnData,
    *,
    method: str = "mean",
    n_neighbors: int = 10,
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Fill missing values. No label is read.

    Parameters
    ----------
    adata
        Samples in rows, genes in columns.
    method
        ``"mean"`` takes the gene's mean, and ``"knn"`` its mean in the nearest samples; a gene that is missing
        everywhere becomes 0. ``"lowest"`` takes the lowest value of the matrix, for gaps that mean too low to detect,
        as in proteomics. Ct values need none of these: ``normalize="ct"`` reads their gaps.
    n_neighbors
        How many samples ``"knn"`` takes.
    layer
        Read and replace this layer instead of ``X``.
    key_added
        Write to ``layers[key_added]`` instead.
    copy
        Return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy.

    Examples
    --------
    >>> import numpy as np
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> adata.X[0, 0] = np.nan
    >>> rg.pp.impute(adata, method="lowest")
    >>> bool(adata.X[0, 0] == adata.X.min())
    True
    """
    check_choice("method", method, ["mean", "knn", "lowest"])
    check_count("n_neighbors", n_neighbors)
    view = _completed(adata, layer)
    if method == "mean":
        return _write(adata, whole(view.matrix), layer, key_added, copy)
    if method == "lowest":
        matrix = as_matrix(values_of(adata, layer))
        return _write(adata, whole(filled(matrix, np.full(adata.n_vars, _lowest(matrix)))), layer, key_added, copy)
    from sklearn.impute import KNNImputer

    imputer = KNNImputer(n_neighbors=n_neighbors, keep_empty_features=True)
    return _write(adata, imputer.fit_transform(_dense(as_matrix(values_of(adata, layer)))), layer, key_added, copy)


def scale(
    adata: AnnData,
    *,
    method: str = "standard",
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Scale each gene. Missing values take the gene's mean, a constant gene becomes 0, and the result is dense.

    Parameters
    ----------
    adata
        Samples in rows, genes in columns.
    method
        ``"standard"`` gives mean 0 and standard deviation 1, ``"minmax"`` the range 0 to 1.
    layer
        Read and replace this layer instead of ``X``.
    key_added
        Write to ``layers[key_added]`` instead.
    copy
        Return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy.

    Examples
    --------
    >>> import roughgenes as rg
    >>> float(rg.pp.scale(rg.datasets.golub(), method="minmax", copy=True).X.min())
    0.0
    """
    check_choice("method", method, ["standard", "minmax"])
    view = _completed(adata, layer)
    moments = view.moments
    origin, unit = (moments.mean, moments.deviation) if method == "standard" else (moments.low, moments.span)
    return _write(adata, scaled(_dense(view.matrix), origin, unit * (moments.span > 0)).copy(), layer, key_added, copy)


def discretize(
    adata: AnnData,
    groupby: str | None = None,
    *,
    strategy: str = "frequency",
    n_bins: int = 3,
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cut each gene into bins, coded 0, 1, ... Equal values share a bin.

    Parameters
    ----------
    adata
        Samples in rows, genes in columns.
    groupby
        The column of ``obs`` with the classes, for ``"entropy"``.
    strategy
        Bins of equal ``"frequency"`` or ``"width"``, or cuts by class ``"entropy"`` (Fayyad and Irani). The codes of
        the last have seen the labels, so do not cross-validate on them.
    n_bins
        How many bins; ``"entropy"`` chooses that itself.
    layer
        Read and replace this layer instead of ``X``.
    key_added
        Write to ``layers[key_added]`` instead.
    copy
        Return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy.

    Examples
    --------
    >>> import roughgenes as rg
    >>> int(rg.pp.discretize(rg.datasets.golub(), copy=True).X.max())
    2
    """
    y = np.zeros(adata.n_obs, int)
    if strategy == "entropy":
        classes, labelled = encode_classes(obs_column(adata, groupby or "", "groupby"), repr(groupby))
        if not labelled.all():
            raise ValueError(f"Entropy cuts need a label for every sample; {(~labelled).sum()} have none.")
        y = classes.codes
    codes = discrete.discretize(_completed(adata, layer).matrix, np.arange(adata.n_vars), y, strategy, n_bins)
    return _write(adata, codes.copy(), layer, key_added, copy)
