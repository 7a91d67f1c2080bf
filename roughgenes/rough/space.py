"""Labelled samples, and what makes two of them neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.matrix import as_chunk

Genes = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Space:
    """Samples are neighbours on a gene set if (values - origin) / unit puts them within `radius`.

    Kernels scale as they go, in float64 and with that very division: no scaled copy is held,
    and no pair crosses the radius that would not in a plain float64 calculation.
    """

    values: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    y: np.ndarray
    radius: float

    @classmethod
    def min_max(cls, values: np.ndarray, y: np.ndarray, radius: float) -> "Space":
        low, high = values.min(0).astype(float), values.max(0).astype(float)
        return cls(as_chunk(values), low, np.where(high > low, high - low, 1), y, radius)

    @classmethod
    def classical(cls, codes: np.ndarray, y: np.ndarray) -> "Space":
        """Neighbours are samples with equal codes: those at distance 0."""
        return cls(as_chunk(codes), np.zeros(codes.shape[1]), np.ones(codes.shape[1]), y, 0.0)

    def with_labels(self, y: np.ndarray) -> "Space":
        return replace(self, y=y)

    def with_radius(self, radius: float) -> "Space":
        return replace(self, radius=radius)

    def of_samples(self, rows: np.ndarray) -> "Space":
        return replace(self, values=as_chunk(self.values[rows]), y=self.y[rows])

    def of_genes(self, genes: Genes) -> "Space":
        genes = np.asarray(genes, int)
        return replace(self, values=as_chunk(self.values[:, genes]), origin=self.origin[genes], unit=self.unit[genes])

    @property
    def limit(self) -> float:
        return float(self.radius) ** 2

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.values, self.origin, self.unit

    def coordinates(self, genes: Genes) -> np.ndarray:
        genes = np.asarray(genes, int)
        return (self.values[:, genes] - self.origin[genes]) / self.unit[genes]
