"""The log-like scale of each kind of values: fitted on training samples, then applied to one sample at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._core.compiled import kernel
from .._core.matrix import Chunk, Matrix, as_dense, csr, frozen, take_genes
from .._core.threads import blocks, run
from .._stats.order import comparable, evenly_spaced
from .kind import Kind
from .view import View

_MOST_REFERENCE_GENES = 2000


@kernel
def _add_sparse_rows(data: np.ndarray, indptr: np.ndarray, totals: np.ndarray) -> None:
    for i in range(len(totals)):
        total = 0.0
        for value in data[indptr[i] : indptr[i + 1]]:
            total += value if value == value else 0.0
        totals[i] = total


@kernel
def _count_detected(data: np.ndarray, indices: np.ndarray, n_detected: np.ndarray) -> None:
    for entry in range(len(data)):
        n_detected[np.uint32(indices[entry])] += data[entry] > 0


def _library_sizes(chunk: Chunk) -> np.ndarray:
    if not sparse.issparse(chunk):
        totals = chunk.sum(1, float)
        return np.nansum(chunk, 1, float) if np.isnan(totals).any() else totals
    _add_sparse_rows(chunk.data, chunk.indptr, totals := np.empty(chunk.shape[0]))
    return totals


def _detected(chunk: Chunk) -> np.ndarray:
    if not sparse.issparse(chunk):
        return (chunk > 0).sum(0)
    _count_detected(chunk.data, chunk.indices, n_detected := np.zeros(chunk.shape[1], np.int64))
    return n_detected


def positive_median(values: np.ndarray) -> np.ndarray:
    """Each row's median over its positive values; 0 for a row with none."""
    ordered = np.sort(np.where(values > 0, values, np.inf), axis=1)
    rows, n = np.arange(len(values)), (values > 0).sum(1)
    return np.where(n > 0, (ordered[rows, (n - 1) // 2] + ordered[rows, n // 2]) / 2, 0)


def checked_size_factors(values: Any, n_samples: int) -> np.ndarray:
    factors = np.asarray(values, float)
    if factors.shape != (n_samples,):
        raise ValueError(f"Expected {n_samples} size factors, one for each sample; got shape {factors.shape}.")
    if len(bad := factors[~(np.isfinite(factors) & (factors > 0))]):
        raise ValueError(f"Size factors must be positive; {len(bad)} are not, such as {bad[0]}. Mend or remove them.")
    return factors


def log_like(values: np.ndarray, kind: Kind) -> None:
    """Turn values that are already divided by their unit into logs, in place."""
    if kind == "counts":
        np.log1p(np.maximum(values, 0, out=values), out=values)
        values *= 1 / np.log(2).item()
    else:
        np.arcsinh(values, out=values)


@dataclass(frozen=True)
class Normalization:
    kind: Kind
    measurable: np.ndarray  # by gene: varies, and has enough counts
    unit: float = 1.0  # intensities: where arcsinh turns from linear to log; counts: the typical library or factor
    reference: np.ndarray | None = None  # counts: the genes whose median ratio is the size factor
    reference_level: np.ndarray | None = None
    given_factors: bool = False
    sparse_cells: bool = False  # counts in which few genes are seen in nearly every sample

    def _factors(self, chunk: Chunk, given: np.ndarray | None) -> np.ndarray:
        if self.kind == "intensities":
            return np.full(chunk.shape[0], self.unit)
        if given is not None:
            return given / self.unit
        if self.reference is None:
            factors = _library_sizes(chunk) / self.unit
        else:
            factors = positive_median(as_dense(take_genes(chunk, self.reference)) / self.reference_level)
        return np.where(factors > 0, factors, 1)

    def apply(self, matrix: Matrix, size_factors: np.ndarray | None = None) -> Matrix:
        if self.kind == "log":
            return matrix
        if self.given_factors != (self.kind == "counts" and size_factors is not None):
            raise ValueError("Give size_factors both for the training samples and for the new ones, or for neither.")

        def logged(chunk: Chunk, rows: slice) -> Chunk:
            # Always in float32, so that the type of the input cannot change a result.
            scale = (1 / self._factors(chunk, None if size_factors is None else size_factors[rows])).astype(np.float32)
            if sparse.issparse(chunk):
                data = np.repeat(scale, np.diff(chunk.indptr))
                log_like(np.multiply(chunk.data, data, out=data, dtype=np.float32), self.kind)
                return csr(data, chunk.indices, chunk.indptr, chunk.shape[1])
            out = np.empty(chunk.shape, np.float32)

            def convert(some: slice) -> None:
                log_like(np.multiply(chunk[some], scale[some, None], out=out[some], dtype=np.float32), self.kind)

            run(convert, blocks(len(out), 2**18 // out.shape[1]))
            return frozen(out)

        return matrix.apply(logged)


def _fit_counts(raw: Matrix, view: View, size_factors: np.ndarray | None) -> Normalization:
    moments, n = view.moments, raw.n_samples
    if moments.low.min() < 0:
        raise ValueError(f"normalize='counts' needs values of 0 or more; the smallest is {moments.low.min():g}.")
    tallies = list(raw.map(lambda chunk, _: (_detected(chunk), _library_sizes(chunk))))
    n_detected, mean = sum(detected for detected, _ in tallies), comparable(moments.mean)
    common = np.flatnonzero(n_detected >= 0.9 * n)
    is_bulk = len(common) >= max(10, 0.05 * np.count_nonzero(n_detected))
    measurable = (moments.span > 0) & (mean * np.float32(n) >= min(n, 15) - 0.01) & (n_detected >= 2)
    if is_bulk and np.median(mean[common]) >= 50:  # deep libraries, in which a few reads are background
        measurable &= moments.high >= 10
    if size_factors is not None:
        typical = float(np.median(checked_size_factors(size_factors, n)))  # far from 1, they are library sizes
        return Normalization(
            "counts", measurable, 1.0 if 0.1 <= typical <= 10 else typical, given_factors=True, sparse_cells=not is_bulk
        )
    if not is_bulk:
        libraries = np.concatenate([sizes for _, sizes in tallies])
        return Normalization("counts", measurable, float(positive_median(libraries[None])[0]) or 1.0, sparse_cells=True)
    reference = evenly_spaced(common, _MOST_REFERENCE_GENES)
    return Normalization("counts", measurable, reference=reference, reference_level=mean[reference].astype(float))


def fit_normalization(kind: Kind, raw: Matrix, view: View, size_factors: np.ndarray | None) -> Normalization:
    """`view` is `raw` with its gaps filled."""
    if kind == "counts":
        return _fit_counts(raw, view, size_factors)
    varying = view.moments.span > 0
    if kind == "log" or not varying.any():
        return Normalization(kind, varying)
    typical_size = np.median(np.hypot(view.moments.mean, view.moments.deviation)[varying])
    return Normalization(kind, varying, float(comparable(typical_size * 0.4)))
