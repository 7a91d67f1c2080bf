"""Labelled samples, and what makes two of them neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.matrix import as_chunk

Genes = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Space:
    """Labelled samples, which are neighbours on a gene set if ``(values - origin) / unit`` puts them within a radius.

    Kernels scale as they go, in float64 and with that very division: no scaled copy is held,
    and no pair crosses the radius that would not in a plain float64 calculation.

    Parameters
    ----------
    values
        Samples in rows, genes in columns.
    origin, unit
        One number for each gene.
    y
        Each sample's class, as 0, 1, ...
    radius
        Samples within this Euclidean distance are neighbours.

    Examples
    --------
    >>> import roughgenes as rg
    >>> import numpy as np
    >>> values = np.array([[0, 0], [1, 1], [0, 9], [9, 0]])
    >>> space = rg.rough.Space.min_max(values, np.array([0, 0, 1, 1]), radius=0.2)
    >>> space.of_samples(np.array([0, 3])).coordinates([0]).tolist()
    [[0.0], [1.0]]
    >>> rg.rough.dependency(space.of_genes([1]).with_radius(0.05), [0])
    0.5
    >>> rg.rough.dependency(space.with_labels(np.array([0, 1, 0, 1])), [0, 1])
    0.5
    >>> rg.rough.dependency(rg.rough.Space.classical(values, space.y), [0])
    0.5
    """

    values: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    y: np.ndarray
    radius: float

    @classmethod
    def min_max(cls, values: np.ndarray, y: np.ndarray, radius: float) -> "Space":
        """Scale each gene from 0 to 1.

        Parameters
        ----------
        values
            Samples in rows, genes in columns.
        y
            Each sample's class, as 0, 1, ...
        radius
            Samples within this Euclidean distance are neighbours.

        Returns
        -------
        A new space.
        """
        low = values.min(0).astype(float)
        high = values.max(0).astype(float)
        return cls(as_chunk(values), low, np.where(high > low, high - low, 1), y, radius)

    @classmethod
    def classical(cls, codes: np.ndarray, y: np.ndarray) -> "Space":
        """Neighbours are samples with equal codes: those at distance 0.

        Parameters
        ----------
        codes
            Discretised values, with samples in rows.
        y
            Each sample's class, as 0, 1, ...

        Returns
        -------
        A new space.
        """
        return cls(as_chunk(codes), np.zeros(codes.shape[1]), np.ones(codes.shape[1]), y, 0.0)

    def with_labels(self, y: np.ndarray) -> "Space":
        """The same samples with other classes.

        Parameters
        ----------
        y
            Each sample's class, as 0, 1, ...

        Returns
        -------
        A new space.
        """
        return replace(self, y=y)

    def with_radius(self, radius: float) -> "Space":
        """The same samples at another radius.

        Parameters
        ----------
        radius
            Samples within this Euclidean distance are neighbours.

        Returns
        -------
        A new space.
        """
        return replace(self, radius=radius)

    def of_samples(self, rows: np.ndarray) -> "Space":
        """Some of the samples, on the scale of all.

        Parameters
        ----------
        rows
            Row numbers, or a mask.

        Returns
        -------
        A new space.
        """
        return replace(self, values=as_chunk(self.values[rows]), y=self.y[rows])

    def of_genes(self, genes: Genes) -> "Space":
        """Some of the genes, numbered from 0 in this order.

        Parameters
        ----------
        genes
            Column numbers.

        Returns
        -------
        A new space.
        """
        genes = np.asarray(genes, int)
        return replace(self, values=as_chunk(self.values[:, genes]), origin=self.origin[genes], unit=self.unit[genes])

    @property
    def limit(self) -> float:
        """The squared radius."""
        return float(self.radius) ** 2

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``values``, ``origin`` and ``unit``."""
        return self.values, self.origin, self.unit

    def coordinates(self, genes: Genes) -> np.ndarray:
        """The scaled values.

        Parameters
        ----------
        genes
            Column numbers.

        Returns
        -------
        Samples x these genes, in float64.
        """
        genes = np.asarray(genes, int)
        return (self.values[:, genes] - self.origin[genes]) / self.unit[genes]
