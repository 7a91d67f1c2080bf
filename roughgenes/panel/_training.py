"""Run the procedure on all samples, and learn from its held-out results how far to trust it."""

from typing import Any

import numpy as np

from .. import __version__
from .._anndata.records import storable
from .._anndata.selection import Selection
from .._models.classifiers import SAVED_CLASSIFIER
from .._validation.summary import summarise
from ._calls import fit_output
from ._file import Contents
from ._genes import described, fingerprint
from ._limits import fit_limits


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
        limits=fit_limits(held_out),
    )
