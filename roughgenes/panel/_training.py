"""Run the procedure on all samples, and learn from its held-out results how far to trust it."""

from typing import Any

import numpy as np

from .. import __version__
from .._anndata.matching import ids_digest
from .._anndata.records import storable
from .._anndata.selection import Selection
from .._data import Data
from .._data.studies import as_measured
from .._models.clinical import ClinicalModel
from .._models.linear import SAVED_CLASSIFIER
from .._validation.summary import summarise
from .._validation.thresholds import Aim
from ._calls import fit_output, locked
from ._file import Contents
from ._genes import described
from ._limits import fit_limits
from ._prediction import has_whole_numbers


def _whole_counts(data: Data, model: Any) -> bool | None:
    """None unless the model is of counts."""
    if model.profiles is None or model.scale.kind != "counts":
        return None
    some = as_measured(data, np.arange(min(data.n_samples, 100)))
    return has_whole_numbers(some.raw.columns(np.concatenate([model.genes, model.reference])))


def train(selection: Selection, aim: Aim, **model_options: Any) -> Contents:
    data, record, var = selection.data, selection.record, selection.adata.var
    aim.check(data.outcome.n_scores)
    held_out = selection.estimate(**model_options)
    procedure = selection.procedure(**model_options)
    model: Any = procedure.fitter(procedure.normalized(data), SAVED_CLASSIFIER)(selection.genes)
    clinical = None
    if isinstance(model, ClinicalModel):
        clinical = model.clinical
        model = model.of_genes
    _, measures = summarise(held_out)
    provenance = {
        "roughgenes": __version__,
        "selection": storable({**record["params"], **record["method_params"]}),
        "warning": str(record["warning"]),
        "samples_by_class": np.bincount(data.outcome.groups).tolist(),
        f"cross_validated_{measures.headline}": round(float(measures.columns[measures.headline][0]), 4),
        "cut_off_for": storable(vars(aim)),
        "n_genes_measured": len(var),
        "gene_ids_sha256": ids_digest(var.index),
    }
    return Contents(
        panel=described(var, model.genes),
        reference=described(var, model.reference),
        provenance=provenance,
        scale=model.scale,
        model=model.linear,
        clinical=clinical,
        output=locked(fit_output(data.outcome, held_out), held_out, record["params"].get("reference"), aim),
        limits=fit_limits(held_out, _whole_counts(data, model)),
        profiles=model.profiles,
        profiled=described(var, model.profiled),
    )
