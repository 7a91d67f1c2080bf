"""The values of an AnnData, with what the object knows about them."""

from anndata import AnnData

from .._data import Expression
from .columns import values_of

SIZE_FACTOR = "size_factor"


def read_expression(adata: AnnData, layer: str | None, normalize: str | None) -> Expression:
    values = values_of(adata, layer)
    size_factors = adata.obs[SIZE_FACTOR] if SIZE_FACTOR in adata.obs.columns else None
    return Expression.check(values, normalize=normalize, genes=adata.var_names, size_factors=size_factors)
