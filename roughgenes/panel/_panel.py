"""The public face of a saved panel."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.columns import values_of
from .._anndata.selection import reopen
from .._core.checks import check_choice, listing
from .._core.containers import as_matrix
from .._core.threads import serial_blas, threads
from .._data.view import check_finite
from .._models.linear import read_linear
from ..io import write_whole
from ._file import Contents, dumps, loads
from ._genes import locate
from ._training import train

_LARGEST_FILE = 2**28
_VALUES = {"counts": "unlogged counts", "intensities": "unlogged intensities", "log": "log values"}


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

    _contents: Contents

    @property
    def genes(self) -> list[str]:
        """The ids of the panel's genes, in the order of choice."""
        return [gene.id for gene in self._contents.panel]

    @property
    def reference_genes(self) -> list[str]:
        """The ids of the stable genes by which each sample's brightness or depth is removed."""
        return [gene.id for gene in self._contents.reference]

    @property
    def classes(self) -> list[str]:
        """The names of the classes."""
        return self._contents.output.classes

    @property
    def kind(self) -> str:
        """The kind of values that it takes."""
        return self._contents.scale.kind

    @property
    def provenance(self) -> dict[str, Any]:
        """How it was made: the version, the settings and any warning of `select`, and its cross-validated result."""
        return self._contents.provenance

    def __repr__(self) -> str:
        return (
            f"Panel of {len(self.genes)} genes and {len(self.reference_genes)} reference genes "
            f"for {self._contents.output}, on {_VALUES[self.kind]}"
        )

    @classmethod
    def from_adata(
        cls, adata: AnnData, *, key: str | None = None, n_reference: int | None = None, n_jobs: int | None = None
    ) -> "Panel":
        """Train on an object on which `roughgenes.tl.select` has run.

        Confidence and boundary are learned by cross-validation, with the genes chosen anew in each fold,
        so pass the object with all its genes.

        Parameters
        ----------
        key
            What was given to ``select`` as ``key_added``.
        n_reference
            How many reference genes to take; 0 leaves brightness and depth as they are. None takes 12, or more
            where so few would add noise.
        """
        with threads(n_jobs), serial_blas():
            return cls(train(reopen(adata, key), n_reference=n_reference))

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
        contents = self._contents
        columns = locate(contents.panel + contents.reference, self.provenance["gene_ids_sha256"], var, symbols)
        values = as_matrix(given).columns(columns)
        check_finite(as_matrix(values), var.index[columns])
        if len(values) >= 10 and len(blank := var.index[columns][np.isnan(values).all(0)]):
            raise ValueError(f"The panel needs genes that are missing in every sample: {listing(blank)}.")
        reading = read_linear(contents.scale, contents.model, values)
        problems = contents.limits.problems(reading, as_cohort=outliers == "error")
        for problem, affected in problems.items():
            if affected.any() and outliers == "error":
                raise ValueError(
                    f"{affected.sum()} of {len(samples)} samples ({listing(samples[affected], 4)}) cannot be "
                    f"classified: {problem}. The panel expects {_VALUES[self.kind]} like those of its "
                    "training range; outliers='skip' classifies the other samples."
                )
        unusable = np.any(list(problems.values()), axis=0)
        return pd.DataFrame(contents.output.columns(reading, unusable), samples.rename("sample"))

    def to_json(self) -> str:
        """The text of the panel file."""
        return dumps(self._contents)

    @classmethod
    def from_json(cls, text: str) -> "Panel":
        """The panel that this text holds."""
        return cls(loads(text, "The panel's text"))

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
        return cls(loads(path.read_bytes(), str(path)))
