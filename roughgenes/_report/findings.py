"""Everything that the page tells: the stored selection, and an honest estimate of the procedure behind it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._anndata.columns import values_of
from .._anndata.evaluations import store_evaluation
from .._anndata.records import SELECTION, storable
from .._anndata.selection import Selection
from .._core.checks import CannotEstimate
from .._models.procedure import Procedure
from .._validation.classification import credit
from .._validation.splits import cv_name, usual_cv, usual_repeats
from ..selectors import SNR

BASELINE = "top SNR"
_BASELINE_SIZE = 10  # beside an empty panel
_CURVE_SIZES = (1, 2, 5, 10, 20)


def _scratch(adata: AnnData, layer: str | None) -> AnnData:
    """An object to write results to, on the user's very matrix."""
    values = values_of(adata, layer)
    matrix: dict[str, Any] = {"X": values} if layer is None else {"layers": {layer: values}}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")  # the user has been told before
        return AnnData(obs=adata.obs.copy(), var=adata.var.copy(), uns=dict(adata.uns), **matrix)


@dataclass(frozen=True)
class Estimate:
    """The user's procedure and the baseline, on the same folds."""

    n_folds: int
    n_repeats: int
    key: str
    rows: pd.DataFrame  # of `get.evaluation`: the procedure, then the baseline
    gain: dict[str, float]  # of the procedure over the baseline, as in `get.comparison`
    predictions: pd.DataFrame  # of the procedure; `row` tells samples with the same name apart
    size_was_fixed: bool  # most folds saw no signal by themselves, and were told the panel's size


def _estimate(selection: Selection, scratch: AnnData, n_repeats: int | None, n_jobs: int | None) -> Estimate:
    data, own = selection.data, selection.procedure()
    selector = selection.selector
    n_repeats = n_repeats or usual_repeats(data)
    cv = usual_cv(data)
    curve = [n for n in _CURVE_SIZES if len(own.listed(data, "include")) <= n <= data.eligible.sum()]
    size = len(selection.genes) or selector.n_genes or min(_BASELINE_SIZE, data.n_genes)
    top_snr = SNR(size, include=selector.include, exclude=selector.exclude)
    baseline = Procedure.of(BASELINE, top_snr, (None, *curve), own.learners)
    held_out = selection.estimate(n_repeats=n_repeats, n_jobs=n_jobs, other_sizes=curve, others=[baseline])

    key = f"{SELECTION}_report"
    record = store_evaluation(scratch, key, selection.inputs, held_out, {"cv": cv_name(cv)})
    rows = get.evaluation(scratch, key=key).drop_duplicates("method")
    ours, theirs = credit(record["predicted"][rows.index], held_out.resampling.truth, data.outcome.n_scores)
    gain = {name: value[0] for name, value in held_out.resampling.paired((ours - theirs)[None]).items()}
    predictions = get.predictions(scratch, key=key).iloc[: len(ours)].assign(row=held_out.samples)
    n_folds = len(held_out.splits) // n_repeats
    return Estimate(n_folds, n_repeats, key, rows, gain, predictions, held_out.rows[0].size != own.sizes[0])


@dataclass(frozen=True)
class Findings:
    adata: AnnData
    key: str | None
    selection: Selection
    estimate: Estimate | None
    why_no_estimate: str

    @classmethod
    def of(cls, selection: Selection, key: str | None, n_repeats: int | None, n_jobs: int | None) -> "Findings":
        scratch = _scratch(selection.adata, selection.record["params"].get("layer"))
        try:
            return cls(scratch, key, selection, _estimate(selection, scratch, n_repeats, n_jobs), "")
        except CannotEstimate as reason:
            return cls(scratch, key, selection, None, str(reason))

    @property
    def record(self) -> Mapping[str, Any]:
        return self.selection.record

    @property
    def settings(self) -> dict[str, Any]:
        return storable(self.record["params"])

    @property
    def class_sizes(self) -> pd.Series:
        classes = self.selection.data.classes
        return pd.Series(classes.sizes, classes.names)

    @property
    def n_subjects(self) -> int:
        return int(self.selection.data.units.max()) + 1

    @property
    def n_eligible(self) -> int:
        return int(self.selection.data.eligible.sum())

    @property
    def n_genes(self) -> int:
        return len(self.selection.genes)

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / len(self.class_sizes)

    @property
    def beats_chance(self) -> bool:
        return self.estimate is not None and bool(self.estimate.rows["balanced_accuracy_low"].iloc[0] > self.chance)

    @property
    def mask(self) -> np.ndarray | None:
        return self.selection.data.mask
