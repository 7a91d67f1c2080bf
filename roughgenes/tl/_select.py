"""Choose a panel and write it, with every gene's scores, into the object."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adata.inputs import Subject, names_list, read_data, reference_class, subject_column
from .._adata.provenance import note_choice
from .._adata.records import SELECTION, check_key, column_name, storable, store, target
from .._core.checks import check_choice
from .._core.threads import threads
from .._gate import gene_positions
from ..scores.weights import WEIGHTS
from ..selectors import Selector, by_name
from ._describe import dependency_columns, direction_columns
from ._scores import independence_columns, write_scores

_SHARED_PARAMETERS = set(Selector().get_params())


def _drop_stale_scores(adata: AnnData, key: str | None) -> None:
    """An earlier method's own columns do not describe the new panel."""
    earlier = adata.uns.get(key or SELECTION)
    for name in earlier.get("method_columns", []) if isinstance(earlier, dict) else []:
        if name in adata.var.columns:
            del adata.var[name]


def select(
    adata: AnnData,
    groupby: str,
    *,
    method: str = "panel",
    n_genes: int | None = None,
    classes: Sequence[Any] | None = None,
    reference: Any = None,
    subject: Subject = None,
    covariates: str | Sequence[str] | None = None,
    include: Any = None,
    exclude: Any = None,
    candidates: str | None = None,
    weight: str = "wilcoxon",
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    **params: Any,
) -> AnnData | None:
    """Choose a few genes that tell the classes apart.

    A panel always fits the samples it was chosen on. For how well it classifies new ones, use `evaluate`.

    Parameters
    ----------
    adata
        Samples in rows, genes in columns: counts, intensities or log values; dense, sparse, backed or Dask.
    groupby
        The column of ``obs`` with the classes. Samples without a label are left out.
    method
        A name from `roughgenes.selectors.METHODS`.
    n_genes
        The size of the panel; a ceiling for the reduct methods. None lets the method choose.
    classes
        Compare only these classes.
    reference
        The class that ``direction`` in `roughgenes.get.panel` refers to; by default the first category.
    subject
        The column of patients or donors. None takes a column with such a name and repeated values; False takes none.
    covariates
        Columns of ``obs`` (batch, sex, age, paired patient) whose linear effect is removed first.
    include, exclude
        Ids of genes that must or must not be in the panel.
    candidates
        ``"limma"`` chooses only among the genes that limma finds significant; it needs R.
    weight
        The weight behind ``distinctiveness``; see `distinctiveness`.
    normalize
        ``"auto"`` recognises the kind of values; ``"counts"``, ``"intensities"`` or None (as given) override it.
    layer
        Read this layer instead of ``X``.
    mask_var
        Use only these genes: a boolean column of ``var``, a mask or ids. The others get NaN scores.
    key_added
        Write to ``uns[key_added]``, and put ``key_added + "_"`` before the column names.
    copy
        Return a changed copy and leave ``adata`` alone.
    n_jobs
        Threads; None uses every core. It never changes the result.
    random_state
        Seeds K-means and the shuffling of labels.
    params
        The method's own parameters, such as ``radius``; see its class in `roughgenes.selectors`.

    Returns
    -------
    None, or the copy. ``var`` gains ``snr``, ``distinctiveness``, ``independence``, ``score`` and the boolean
    ``reduct``, which marks the panel. ``uns["roughgenes"]`` gains the settings (``params``), the ``order`` of choice
    and the ``stop_reason``.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> rg.tl.select(adata, "label", n_genes=5)
    >>> len(rg.get.panel(adata))
    5
    """
    check_key(key_added)
    check_choice("weight", weight, WEIGHTS)
    selector = by_name(method, n_genes=n_genes, include=include, exclude=exclude, random_state=random_state, **params)
    if "weight" in selector.get_params():
        selector.set_params(weight=weight)
    with threads(n_jobs):
        inputs: dict[str, Any] = {"classes": classes, "covariates": names_list(covariates) or None, "layer": layer}
        inputs |= {"subject": subject_column(adata, groupby, subject), "candidates": candidates}
        data, _ = read_data(adata, groupby, normalize=normalize, mask_var=mask_var, **inputs)
        reference = reference_class(adata.obs[groupby], data, reference)
        choice, doubt = selector.choose_and_warn(data)
        scores = {"snr": data.snr, **independence_columns(data, weight), **choice.scores}
        dependencies, radius = dependency_columns(data, choice, random_state)

    genes, ids = choice.genes, adata.var_names
    panel = pd.DataFrame({"column": genes, **{name: values[genes] for name, values in scores.items()}, **dependencies})
    panel = panel.join(direction_columns(data, genes, reference)).set_index(ids[genes].rename(None))
    listed = {
        name: ids[gene_positions(value, ids, len(ids), name)].tolist() or None
        for name, value in [("include", include), ("exclude", exclude)]
    }
    settings = {"groupby": groupby, "method": method, "n_genes": n_genes, "weight": weight, **inputs, **listed}
    settings |= {"classes": data.classes, "reference": reference, "normalize": normalize, "random_state": random_state}
    own = {name: value for name, value in selector.get_params().items() if name not in _SHARED_PARAMETERS}
    record = {
        "params": storable(settings),
        "method_params": storable(own),
        "method_columns": [column_name(name, key_added) for name in choice.scores if name != "snr"],
        "kind": data.kind,
        "n_samples": len(data.y),
        "order": ids[genes].to_numpy(object),
        "panel": panel,
        "radius": radius,
        "stop_reason": choice.stop_reason,
        "warning": doubt or "",
    }
    if data.mask is not None:
        record["mask"] = {"ids": ids[data.mask].to_numpy(object), "columns": np.flatnonzero(data.mask)}

    adata = target(adata, copy)
    _drop_stale_scores(adata, key_added)
    write_scores(adata, data, {column_name(name, key_added): values for name, values in scores.items()}, groupby)
    adata.var[column_name("reduct", key_added)] = np.isin(np.arange(len(ids)), genes)
    # Where every eligible gene was taken, the labels have picked nothing.
    own_genes = ids[genes] if len(genes) == data.eligible.sum() else listed["include"] or ()
    note_choice(adata, column_name("reduct", key_added), groupby, own_genes)
    store(adata, SELECTION, key_added, record)
    return adata if copy else None
