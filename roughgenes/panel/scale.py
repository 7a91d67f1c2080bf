"""Put each sample on one scale by a few stable reference genes, using nothing but that sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._gate import Data
from .._gate.kind import Kind
from .._gate.normalization import log_like
from ..scores.order import best_first, canonical_samples, evenly_spaced

_FEWEST_CANDIDATES = 8
_TRIM = 0.2


def _trimmed_mean(values: np.ndarray, trim: float) -> np.ndarray:
    """Of each row's known values."""
    ordered, n = np.sort(values, axis=1), (~np.isnan(values)).sum(1, keepdims=True)
    place = np.arange(values.shape[1])
    inside = (place >= (trim * n).astype(int)) & (place < n - (trim * n).astype(int))
    with np.errstate(invalid="ignore"):
        return ordered.sum(1, where=inside) / inside.sum(1)


@dataclass(frozen=True)
class Scale:
    """Columns are the panel's genes, then the reference genes."""

    kind: Kind
    unit: float  # of arcsinh, for intensities
    levels: np.ndarray  # the reference genes' typical values
    trim: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Log-like values without the sample's brightness or depth; NaN if its reference genes are dark."""
        values = values.astype(float)
        reference = values[:, values.shape[1] - len(self.levels) :]
        if self.kind == "log":
            return values - _trimmed_mean(reference - self.levels, self.trim)[:, None] if len(self.levels) else values
        factor = _trimmed_mean(reference / self.levels, self.trim) if len(self.levels) else np.ones(len(values))
        values /= np.where(factor > 0, factor * self.unit, np.nan)[:, None]
        log_like(values, self.kind)
        return values


def _bright_genes(data: Data, allowed: np.ndarray, n_genes: int) -> np.ndarray:
    """Genes well above the background and, where there is a choice, below the brightest, which saturate."""
    genes = np.flatnonzero(allowed)
    genes = genes[best_first(data.filled.moments.mean[genes])]
    if data.normalization.sparse_cells:
        return genes[: 10 * n_genes]  # in sparse cells only the brightest are seen reliably
    share = 0.5 if data.kind == "log" else 0.3
    return evenly_spaced(genes[len(genes) // 200 : max(int(share * len(genes)), 10 * n_genes)], 4000)


def fit_scale(data: Data, allowed: np.ndarray, n_genes: int) -> tuple[np.ndarray, Scale]:
    """The reference genes and their scale. No labels are read.

    They are the steadiest gene at each of several levels of brightness: their slope then shows a wrong scale.
    """
    unit = data.normalization.unit if data.kind == "intensities" else 1.0
    genes = _bright_genes(data, allowed, n_genes)
    n_genes = min(n_genes, len(genes) // 2)
    if not n_genes or len(genes) < _FEWEST_CANDIDATES:
        return np.zeros(0, int), Scale(data.kind, unit, np.zeros(0), 0.0)
    rows = np.sort(evenly_spaced(canonical_samples(data.filled.matrix.columns(genes[:16])), 2000))
    values: Any = data.raw.take_samples(rows).columns(genes).astype(float)
    gaps = np.isnan(values)
    values = np.where(gaps, data.filled.moments.mean[genes], values)
    logs = values if data.kind == "log" else np.log(np.maximum(values, np.abs(values.mean(0)) / 20 + 1e-300))
    brightness = np.median(logs - np.median(logs, axis=0), axis=1, keepdims=True)
    level, wobble = np.median(logs - brightness, axis=0), (logs - brightness).std(0)
    # A gene that was imputed or cut off at a limit only looks steady.
    piled = np.maximum((values == values.min(0)).mean(0), (values == values.max(0)).mean(0)) > 0.1 + 1 / len(rows)
    rank = np.argsort(best_first(-wobble)) + len(genes) * (gaps.any(0) + 2 * piled)
    step = np.geomspace(1, 11, n_genes + 1) - 1  # levels spread out toward the top
    bands = np.split(np.arange(len(genes)), np.maximum(step[1:-1] / 10 * len(genes), np.arange(1, n_genes)).astype(int))
    chosen = np.array([band[rank[band].argmin()] for band in bands if len(band)])
    levels = level[chosen] if data.kind == "log" else np.exp(level[chosen])
    has_dropouts = data.kind == "counts" and (values[:, chosen] == 0).mean() > 0.05
    if has_dropouts:
        levels = values[:, chosen].mean(0)
    return genes[chosen], Scale(data.kind, unit, levels, 0.0 if has_dropouts else _TRIM)
