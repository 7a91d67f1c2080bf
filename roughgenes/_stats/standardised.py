"""Standardised genes for a solver that needs only a few of them whole, and of the others a product."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._core.matrix import Chunk, Matrix, take_genes
from .._core.threads import gene_blocks, run
from .scaling import scaled


@dataclass(frozen=True)
class Held:
    """Standardised genes in memory."""

    values: np.ndarray

    def columns(self, places: np.ndarray) -> np.ndarray:
        return self.values[:, places]

    def largest_products(self, residuals: np.ndarray) -> np.ndarray:
        """By gene: its largest absolute product with a row of the residuals."""
        residuals = residuals.astype(np.float32)
        pieces = gene_blocks(*self.values.shape[::-1])
        return np.concatenate(run(lambda genes: np.abs(residuals @ self.values[:, genes]).max(0), pieces))


@dataclass(frozen=True)
class Streamed:
    """The same for a matrix that is sparse or on disk: only the genes on the path are ever made dense."""

    matrix: Matrix
    genes: np.ndarray
    origin: np.ndarray  # by gene of `genes`
    unit: np.ndarray
    order: np.ndarray  # of the samples, as the solver has them

    def columns(self, places: np.ndarray) -> np.ndarray:
        values = self.matrix.columns(self.genes[places])
        return scaled(values, self.origin[places], self.unit[places], rows=self.order)

    def largest_products(self, residuals: np.ndarray) -> np.ndarray:
        by_sample = np.empty(residuals.shape[::-1], np.float32)
        by_sample[self.order] = residuals.T
        genes, origin, unit = self.genes, self.origin, self.unit  # a Dask worker is sent these, and not the matrix

        def products(chunk: Chunk, rows: slice) -> np.ndarray:
            if not sparse.issparse(chunk):
                return scaled(take_genes(chunk, genes), origin, unit).T @ by_sample[rows]
            uncentred = (chunk.T @ by_sample[rows])[genes]
            return (uncentred - np.outer(origin, by_sample[rows].sum(0, float))) / unit[:, None]

        total: Any = sum(self.matrix.map(products, None))
        return np.abs(total).max(1)
