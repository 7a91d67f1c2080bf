"""Run the procedure on all samples, and learn from its held-out results how far to trust it."""

from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from .._anndata.matching import ids_digest
from .._anndata.records import storable
from .._anndata.selection import Selection
from .._data import Expression
from .._data.studies import PooledData, as_measured
from .._models.clinical import ClinicalModel, score_unit
from .._stats.order import evenly_spaced
from .._validation.summary import summarise
from .._validation.thresholds import Aim
from ._calls import fit_output, locked
from ._file import Contents
from ._genes import described
from ._limits import fit_limits
from ._prediction import has_whole_numbers
from ._seen import SeenSamples

_PROBED = 200  # training samples that the final model reads, to see what is usual
_MOST_DIGESTED = 30  # genes, among which those for the samples' digests are picked


def _seen_samples(selection: Selection, model: Any) -> SeenSamples:
    data = selection.data
    genes = pd.unique(np.concatenate([model.genes, model.reference]))[:_MOST_DIGESTED]
    values = (
        data.source.raw.columns(genes)[data.rows]
        if isinstance(data, PooledData)
        else data.expression.raw.columns(genes)
    )
    return SeenSamples.of(
        described(selection.adata.var, genes), values, selection.adata.obs_names[selection.inputs.rows]
    )


def _whole_counts(some: Expression, model: Any) -> bool | None:
    """None unless the model is of counts."""
    if model.profiles is None or model.scale.kind != "counts":
        return None
    return has_whole_numbers(some.raw.columns(np.concatenate([model.genes, model.reference])))


def train(selection: Selection, aim: Aim, **model_options: Any) -> Contents:
    data, record, var = selection.data, selection.record, selection.adata.var
    aim.check(data.outcome.n_scores)
    held_out = selection.estimate(**model_options)
    model = selection.model(**model_options)
    unit = score_unit(model)
    clinical = None
    if isinstance(model, ClinicalModel):
        clinical = model.clinical
        model = model.of_genes
    some = as_measured(data, evenly_spaced(np.arange(data.n_samples), _PROBED))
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
        output=locked(fit_output(data.outcome, held_out), held_out, record["params"].get("reference"), aim, unit),
        limits=fit_limits(held_out, model.read(some), _whole_counts(some, model)),
        profiles=model.profiles,
        profiled=described(var, model.profiled),
        seen=[_seen_samples(selection, model)],
    )
