"""One call for each donor, from the calls of its cells or samples."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.columns import obs_column
from .._anndata.records import EVALUATION, stored
from .._anndata.subjects import subject_ids
from .._core.options import option
from .._data.levels import factorize
from ._evaluation import _classes, predictions

_CALL = ["method", "n_genes", "classifier", "subject", "label"]


def subject_calls(
    adata: AnnData,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    key: str | None = None,
) -> pd.DataFrame:
    """A held-out call for each donor: the class that most of its cells, or samples, were given.

    Parameters
    ----------
    adata
        The object after `roughgenes.tl.evaluate` has run with a ``subject``, named or found.
    specificity, sensitivity, prevalence
        These set the cut-off, as in `metrics`.
    key
        The ``key_added`` of that call.

    Returns
    -------
    For each method, size and classifier, a row for each ``subject`` and its ``label``; a donor with cells of two
    labels has two. ``predicted`` has the largest ``share`` of its ``n_calls``, and is ``correct`` or not. A tie makes
    no call, and is not correct.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> adata.obs["donor"] = [f"{label} {place % 4}" for place, label in enumerate(adata.obs["label"])]
    >>> rg.tl.evaluate(adata, "label", n_genes=5, subject="donor")
    >>> len(rg.get.subject_calls(adata))
    8
    """
    record = stored(adata, EVALUATION, key)
    params = record["params"]
    _classes(record)  # raises unless the outcome is classes
    if "subject" not in params:
        raise ValueError(f"This evaluation had no column of subjects. Evaluate with {option('subject')}.")
    codes, names = factorize(subject_ids(obs_column(adata, params["subject"], "subject")))
    subjects = pd.Series(np.array([*names, None], object)[codes], adata.obs_names)
    subjects = subjects[~pd.MultiIndex.from_arrays([subjects.index, subjects]).duplicated()]
    if not subjects.index.is_unique:
        raise ValueError("Cells of different subjects share a name. Make their names unique, and evaluate again.")
    calls = predictions(adata, specificity=specificity, sensitivity=sensitivity, prevalence=prevalence, key=key)
    calls["subject"] = subjects.reindex(calls["sample"]).to_numpy()
    calls = calls[calls["subject"].notna()]
    votes = calls.groupby([*_CALL, "predicted"], sort=False, dropna=False).size().rename("votes").reset_index()
    by_call = votes.groupby(_CALL, sort=False, dropna=False)["votes"]
    votes["n_calls"] = by_call.transform("sum")
    leading = votes[votes["votes"] == by_call.transform("max")]
    table = leading.assign(predicted=leading["predicted"].mask(leading.duplicated(_CALL, keep=False)))
    table = table.drop_duplicates(_CALL)
    table = table.assign(share=table["votes"] / table["n_calls"], correct=table["predicted"] == table["label"])
    method_order = table.groupby(_CALL[:3], sort=False, dropna=False).ngroup()
    table = table.iloc[np.lexsort([table["label"], table["subject"], method_order])]
    columns = [*_CALL, "predicted", "share", "n_calls", "correct"]
    return table[columns].assign(optimistic=params["protocol"] == "papers").reset_index(drop=True)
