"""Store what the folds gave."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data import Classes, Data
from .._data.studies import kind_of
from .._models.linear import LinearLearner
from .._models.plans import from_text, to_text
from .._validation.by_study import study_table
from .._validation.folds import HeldOut
from .._validation.summary import frequency_table, summarise
from .._validation.thresholds import Aim, thresholds_by_fold
from .matching import ids_digest
from .options import DataOptions, Inputs
from .outcomes import reference_class
from .records import EVALUATION, SELECTION, storable, store, stored_if_any
from .symbols import findable


def reference_params(adata: AnnData, inputs: Inputs, reference: Any) -> dict[str, str]:
    """Which class counts as negative, if the outcome has classes."""
    outcome, name = inputs.data.outcome, inputs.outcome.names[0]
    if not isinstance(outcome, Classes):
        return {}
    selected = (stored_if_any(adata, SELECTION, None) or {}).get("params", {})
    if reference is None and selected.get("groupby") == name and selected.get("reference") in outcome.names:
        reference = selected["reference"]
    return {"reference": reference_class(adata.obs[name], outcome, reference)}


def _values_digest(data: Data) -> float:
    """Enough to show that the values were changed."""
    return float(np.abs(data.expression.filled.moments.mean).sum() + data.expression.filled.moments.deviation.sum())


def _recipe(adata: AnnData, held_out: HeldOut) -> dict[str, Any]:
    """What it takes to run folds inside these folds later."""
    procedures = to_text(list({id(row.procedure): row.procedure for row in held_out.rows}.values()))
    if procedures is None:
        return {}
    data = held_out.data
    recipe = {
        "procedures": procedures,
        "train": np.concatenate([split.train for split in held_out.splits]).astype(np.int32),
        "n_train": np.array([len(split.train) for split in held_out.splits]),
        "values": _values_digest(data),
        "genes": ids_digest(adata.var_names),
    }
    return {"recipe": recipe if data.mask is None else {**recipe, "mask": data.mask}}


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
        **_recipe(adata, held_out),
        **({} if inputs.data.design.studies is None else {"by_study": study_table(held_out)}),
    )


def class_scores(record: Mapping[str, Any]) -> np.ndarray:
    """Rows x predictions x classes. Where `gives_log_odds`, they are log-probabilities but for a shift by sample."""
    if "class_scores" not in record:
        raise ValueError("This evaluation has no scores for classes, or was stored without them. Run rg.tl.evaluate.")
    n_rows, n_predictions = record["predicted"].shape
    return record["class_scores"].reshape(n_predictions, n_rows, -1).transpose(1, 0, 2).astype(float)


def fold_thresholds(adata: AnnData, record: Mapping[str, Any], aim: Aim, positive: int) -> np.ndarray:
    """Rows x folds: the cut-off on the log-odds that each training part chooses by itself, in folds of its own."""
    params = storable(record["params"])
    aim.check(len(params["classes"]))
    if not aim.needs_scores:
        return np.full((len(record["table"]), params["n_splits"]), -aim.prior_log_odds)
    if "recipe" not in record or params.get("thin") is not None:
        raise ValueError(
            "A cut-off is chosen by running the methods again, so they and the classifiers must have names."
        )
    recipe = record["recipe"]
    inputs = (
        DataOptions.from_params(params, recipe.get("mask")).read(adata)
        if ids_digest(adata.var_names) == recipe["genes"]
        else None
    )
    if (
        inputs is None
        or not np.array_equal(adata.obs_names[inputs.rows], record["samples"])
        or not np.isclose(_values_digest(inputs.data), recipe["values"], rtol=1e-6)
    ):
        raise ValueError("A cut-off needs the values, samples and genes as rg.tl.evaluate saw them. Run it again.")
    saved = LinearLearner(findable(adata.var), params.get("n_reference"))
    procedures = from_text(recipe["procedures"], saved, params.get("random_state"))
    parts = np.split(recipe["train"], np.cumsum(np.atleast_1d(recipe["n_train"]))[:-1])
    return thresholds_by_fold(aim, inputs.data, parts, procedures, positive, params.get("random_state"))
