"""Everything that the page tells: the stored selection, and an honest estimate of the procedure behind it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get, tl
from .._adata.inputs import read_data, values_of
from .._adata.records import EVALUATION, SELECTION, storable, stored
from .._adata.selection import selection_inputs, stored_selector
from .._gate import Data
from ..evaluation.splits import affordable_folds, fewest_units, units_by_class, units_of
from ..evaluation.uncertainty import Resampling
from ..selectors import SNR
from ..selectors._base import RANKING_SIZE

BASELINE = "top SNR"
_CURVE_SIZES = (1, 2, 5, 10, 20)
_REPEATED_BELOW = 500  # samples; with more, one round of folds is steady enough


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


def _estimate(adata: AnnData, key: str | None, data: Data, n_repeats: int, n_jobs: int | None) -> Estimate:
    record, units = stored(adata, SELECTION, key), units_by_class(data)
    settings, unit = storable(record["params"]), "samples" if data.subjects is None else "subjects"
    if units.min() < (least := fewest_units(data)):
        raise ValueError(
            f"Class {data.classes[units.argmin()]!r} has too few {unit} for cross-validation: {units.min()}, "
            f"where it needs {least}. Leave it out with classes=."
        )
    selector = stored_selector(record)
    size = len(record["order"]) or selector.n_genes or min(RANKING_SIZE, adata.n_vars)
    baseline = SNR(size, include=selector.include, exclude=selector.exclude)
    curve = [n for n in _CURVE_SIZES if len(settings.get("include", [])) <= n <= data.eligible.sum()]
    n_folds, result_key = affordable_folds(data), f"{key or SELECTION}_report"
    tl.evaluate(
        adata,
        settings["groupby"],
        methods={settings["method"]: selector, BASELINE: baseline},
        n_genes=[None, *curve],  # None comes first, and keeps each selector's own size
        cv=n_folds,
        n_repeats=n_repeats,
        key_added=result_key,
        n_jobs=n_jobs,
        random_state=settings.get("random_state"),
        **selection_inputs(adata, key) | {"subject": settings.get("subject", False)},
    )
    result, rows = (
        stored(adata, EVALUATION, result_key),
        get.evaluation(adata, key=result_key).drop_duplicates("method"),
    )
    own, other = (result["predicted"][rows.index] == result["tested"]["truth"]).astype(float)
    gain = {name: value[0] for name, value in Resampling(**result["tested"]).paired((own - other)[None]).items()}
    predictions = get.predictions(adata, key=result_key).iloc[: len(own)].assign(row=result["tested"]["sample"])
    return Estimate(n_folds, n_repeats, result_key, rows, gain, predictions)


@dataclass(frozen=True)
class Study:
    adata: AnnData
    key: str | None
    record: Mapping[str, Any]
    settings: dict[str, Any]
    class_sizes: pd.Series
    n_subjects: int
    n_eligible: int
    estimate: Estimate | None
    why_no_estimate: str

    @classmethod
    def of(cls, adata: AnnData, key: str | None, n_repeats: int | None, n_jobs: int | None) -> "Study":
        record = stored(adata, SELECTION, key)
        settings = storable(record["params"])
        adata = _scratch(adata, settings.get("layer"))
        data, _ = read_data(adata, settings["groupby"], **selection_inputs(adata, key))
        n_repeats = n_repeats or (3 if len(data.y) < _REPEATED_BELOW else 1)
        try:
            estimate, reason = _estimate(adata, key, data, n_repeats, n_jobs), ""
        except ValueError as error:  # too few samples, or genes that the labels had already picked
            estimate, reason = None, str(error)
        sizes, n_subjects = pd.Series(np.bincount(data.y), data.classes), int(units_of(data).max()) + 1
        return cls(adata, key, record, settings, sizes, n_subjects, int(data.eligible.sum()), estimate, reason)

    @property
    def n_genes(self) -> int:
        return len(self.record["order"])

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / len(self.class_sizes)

    @property
    def beats_chance(self) -> bool:
        return self.estimate is not None and bool(self.estimate.rows["balanced_accuracy_low"].iloc[0] > self.chance)

    @property
    def mask(self) -> np.ndarray | None:
        return selection_inputs(self.adata, self.key)["mask_var"]
