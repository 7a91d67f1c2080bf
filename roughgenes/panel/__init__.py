"""A panel that can be saved, and applied to the next cohort."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import __version__
from .._adata.inputs import values_of
from .._adata.provenance import refuse_derived
from .._adata.records import storable
from .._adata.selection import reopen
from .._adata.symbols import gene_symbols
from .._core.checks import check_choice, check_count, listing
from .._core.containers import as_matrix
from .._core.threads import serial_blas, threads
from .._gate import gene_positions
from .._gate.view import check_finite
from ..evaluation.splits import units_of
from ..io import write_whole
from . import file
from .genes import Gene, fingerprint, locate
from .model import Calibration, Classifier, Limits, Neighbourhood
from .scale import Scale
from .training import calibrate, fit_classifier, fit_limits, fit_neighbourhood, read_out_of_fold

__all__ = ["Panel"]
_USE_ALL_GENES = "Pass the object with all its genes: reference genes and an honest confidence need them."
_LARGEST_FILE = 2**28
_VALUES = {"counts": "unlogged counts", "intensities": "unlogged intensities", "log": "log values"}


def _findable(var: pd.DataFrame) -> np.ndarray:
    """Genes that new data can be matched on, which are the better reference genes."""
    unique, symbols = ~var.index.duplicated(keep=False), gene_symbols(var)
    named = unique if symbols is None else unique & (symbols.notna() & ~symbols.duplicated(keep=False)).to_numpy()
    return next(genes for genes in (named, unique, np.ones(len(var), bool)) if genes.mean() > 0.2)


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Genes, preprocessing and a classifier, for samples that were not there when the genes were chosen.

    Make one with `from_adata` or `load`. An assay needs to measure only `genes` and `reference_genes`.

    Examples
    --------
    >>> import roughgenes as rg
    >>> adata = rg.datasets.golub()
    >>> train, new = adata[::2].copy(), adata[1::2]
    >>> rg.tl.select(train, "label", n_genes=5)
    >>> list(rg.Panel.from_adata(train).predict(new))
    ['predicted', 'confidence', 'boundary']
    """

    classes: list[str]
    panel: list[Gene]
    reference: list[Gene]
    provenance: dict[str, Any]
    scale: Scale
    classifier: Classifier
    calibration: Calibration
    limits: Limits
    neighbourhood: Neighbourhood

    @property
    def genes(self) -> list[str]:
        """The ids of the panel's genes, in the order of choice."""
        return [gene.id for gene in self.panel]

    @property
    def reference_genes(self) -> list[str]:
        """The ids of the stable genes by which each sample's brightness or depth is removed."""
        return [gene.id for gene in self.reference]

    def __repr__(self) -> str:
        return (
            f"Panel of {len(self.panel)} genes and {len(self.reference)} reference genes "
            f"for {listing(self.classes)}, on {_VALUES[self.scale.kind]}"
        )

    @classmethod
    def from_adata(
        cls, adata: AnnData, *, key: str | None = None, n_reference: int = 12, n_jobs: int | None = None
    ) -> "Panel":
        """Train on an object on which `roughgenes.tl.select` has run.

        Confidence and boundary are learned by cross-validation, with the genes chosen anew in each fold,
        so pass the object with all its genes.

        Parameters
        ----------
        key
            What was given to ``select`` as ``key_added``.
        n_reference
            How many reference genes to take; 0 leaves brightness and depth as they are.
        """
        check_count("n_reference", n_reference, 0)
        with threads(n_jobs), serial_blas():
            record, data, selector, genes = reopen(adata, key)
            refuse_derived(adata, record["params"]["groupby"], np.arange(adata.n_vars), "The object", _USE_ALL_GENES)
            allowed = _findable(adata.var)
            allowed[gene_positions(selector.exclude, adata.var_names, adata.n_vars, "exclude")] = False
            reference, scale, classifier = fit_classifier(data, genes, allowed, n_reference)
            reading, y = read_out_of_fold(data, selector, len(genes), allowed, n_reference)
        calibration = calibrate(reading.scores, y, int(units_of(data).max()) + 1)
        neighbourhood = fit_neighbourhood(calibration.probabilities(reading.scores), y, reading.distance)
        recalls = np.bincount(y, reading.scores.argmax(1) == y) / np.bincount(y)
        provenance = {
            "roughgenes": __version__,
            "selection": storable({**record["params"], **record["method_params"]}),
            "warning": str(record["warning"]),
            "samples_by_class": np.bincount(data.y).tolist(),
            "cross_validated_balanced_accuracy": round(float(recalls.mean()), 4),
            "n_genes_measured": adata.n_vars,
            "gene_ids_sha256": fingerprint(adata.var_names),
        }
        symbols = gene_symbols(adata.var)
        panel, stable = (
            [Gene(str(adata.var_names[g]), None if symbols is None else symbols.iloc[g], int(g)) for g in columns]
            for columns in (genes, reference)
        )
        limits = fit_limits(reading)
        return cls(data.classes, panel, stable, provenance, scale, classifier, calibration, limits, neighbourhood)

    def predict(
        self,
        adata: AnnData | pd.DataFrame,
        *,
        layer: str | None = None,
        symbols: str | None = None,
        outliers: str = "error",
    ) -> pd.DataFrame:
        """Classify samples, each by its own values alone.

        Parameters
        ----------
        adata
            Samples in rows, with the kind of values that the panel was trained on. Genes may be in any order;
            they are matched by id, or else by symbol.
        symbols
            Match by this column of ``var``.
        outliers
            For samples far outside the training range: ``"error"``, or ``"skip"`` to leave them without a class.

        Returns
        -------
        By sample: the ``predicted`` class; the ``confidence``, its calibrated probability if all classes are equally
        common; and ``boundary``, true where the sample's neighbourhood is mixed or empty and the call is doubtful.
        """
        check_choice("outliers", outliers, ["error", "skip"])
        if isinstance(adata, pd.DataFrame):
            given, samples, var = adata, adata.index, pd.DataFrame(index=adata.columns.astype(str))
        else:
            given, samples, var = values_of(adata, layer), adata.obs_names, adata.var
        columns = locate(self.panel + self.reference, self.provenance["gene_ids_sha256"], var, symbols)
        values = as_matrix(given).columns(columns)
        check_finite(as_matrix(values), var.index[columns])
        if len(values) >= 10 and len(blank := var.index[columns][np.isnan(values).all(0)]):
            raise ValueError(f"The panel needs genes that are missing in every sample: {listing(blank)}.")
        reading = self.classifier.read(self.scale, values)
        problems = self.limits.problems(reading, as_cohort=outliers == "error")
        for problem, affected in problems.items():
            if affected.any() and outliers == "error":
                raise ValueError(
                    f"{affected.sum()} of {len(samples)} samples ({listing(samples[affected], 4)}) cannot be "
                    f"classified: {problem}. The panel expects {_VALUES[self.scale.kind]} like those of its "
                    "training range; outliers='skip' classifies the other samples."
                )
        unusable, predicted = np.any(list(problems.values()), axis=0), reading.scores.argmax(1)
        probabilities = self.calibration.probabilities(reading.scores)
        result = {
            "predicted": pd.Categorical.from_codes(np.where(unusable, -1, predicted), self.classes),
            "confidence": np.where(unusable, np.nan, probabilities.max(1)),
            "boundary": unusable | self.neighbourhood.in_boundary(probabilities, reading),
        }
        return pd.DataFrame(result, samples.rename("sample"))

    def to_json(self) -> str:
        """The text of the panel file."""
        return file.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> "Panel":
        """The panel that this text holds."""
        return cls(**file.loads(text, "The panel's text"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one readable JSON file, whole or not at all. It holds no sample's expression values."""
        with write_whole(path) as temporary:
            temporary.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Panel":
        """Read a file that `save` wrote."""
        path = Path(path).expanduser()
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"{path} is not a panel file: it is larger than {_LARGEST_FILE // 2**20} MB.")
        return cls(**file.loads(path.read_bytes(), str(path)))
