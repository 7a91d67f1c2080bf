"""Run the procedure on all samples, and learn from its held-out results how far to trust it."""

from typing import Any

import numpy as np

from .. import __version__
from .._anndata.records import storable
from .._anndata.selection import Selection
from .._data import Data
from .._data.studies import as_measured
from .._models.classifiers import SAVED_CLASSIFIER
from .._validation.summary import summarise
from ._calls import fit_output
from ._file import Contents
from ._genes import described, fingerprint
from ._limits import fit_limits
from ._prediction import has_whole_numbers


def _whole_counts(data: Data, model: Any) -> bool | None:
    """None unless the model is of counts."""
    if model.profiles is None or model.scale.kind != "counts":
        return None
    some = as_measured(data, np.arange(min(data.n_samples, 100)))
    return has_whole_numbers(some.raw.columns(np.concatenate([model.genes, model.reference])))


def train(selection: Selection, **model_options: Any) -> Contents:
    data, record, var = selection.data, selection.record, selection.adata.var
    held_out = selection.estimate(**model_options)
    model: Any = selection.procedure(**model_options).fitter(data, SAVED_CLASSIFIER)(selection.genes)
    _, measures = summarise(held_out)
    provenance = {
        "roughgenes": __version__,
        "selection": storable({**record["params"], **record["method_params"]}),
        "warning": str(record["warning"]),
        "samples_by_class": np.bincount(data.outcome.groups).tolist(),
        f"cross_validated_{measures.headline}": round(float(measures.columns[measures.headline][0]), 4),
        "n_genes_measured": len(var),
        "gene_ids_sha256": fingerprint(var.index),
    }
    return Contents(
        panel=described(var, model.genes),
        reference=described(var, model.reference),
        provenance=provenance,
        scale=model.scale,
        model=model.linear,
        output=fit_output(data.outcome, held_out),
        limits=fit_limits(held_out, _whole_counts(data, model)),
        profiles=model.profiles,
        profiled=described(var, model.profiled),
    )
