"""Store what the folds gave."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.studies import kind_of
from .._validation.by_study import study_table
from .._validation.folds import HeldOut
from .._validation.summary import frequency_table, summarise
from .options import Inputs
from .records import EVALUATION, store


def store_evaluation(
    adata: AnnData, key: str | None, inputs: Inputs, held_out: HeldOut, params: Mapping[str, Any], **columns: np.ndarray
) -> Mapping[str, Any]:
    """`columns` are added to the summary."""
    table, measures = summarise(held_out)
    frequency = frequency_table(held_out)
    frequency["gene"] = pd.Categorical(adata.var_names[frequency["column"]])
    n_tested = [len(split.test) for split in held_out.splits]
    return store(
        adata,
        EVALUATION,
        key,
        inputs,
        {"protocol": "honest", **params, "n_splits": len(n_tested)},
        kind=kind_of(inputs.data),
        table=table.assign(**columns),
        frequency=frequency,
        samples=adata.obs_names[inputs.rows].to_numpy(object),
        tested=asdict(held_out.resampling),
        fold=np.repeat(np.arange(1, len(n_tested) + 1), n_tested),
        **measures.stored,
        **({} if inputs.data.design.studies is None else {"by_study": study_table(held_out)}),
    )
