"""Choose the reference genes: steady, no markers, and enough of them to add no noise that the model would feel."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import listing
from .._data import Data, Expression, Outcome
from .._data.brightness import floor_of
from .._data.covariates import residuals
from .._stats.order import best_first, canonical_samples, comparable, evenly_spaced
from .scale import ReferenceScale

_NUMBERS = (12, 30, 100)  # of reference genes, tried in turn until they are quiet enough
_MOST_ADDED_VARIANCE = 0.05  # of the model's score, by the noise of the reference genes
_DEPTH_GENES = 500  # the brightest genes of a cell hold most of its counts
_FEWEST = 3
_MOST_CANDIDATES = 600
_MOST_SAMPLES = 500
_TRIM = 0.2
_PILED = 0.25  # a gene with this share of its values at one end was cut off there, and only looks steady
_MARKER_F = 4  # a marker's F statistic is above this...
_MARKER_SHARE = 0.1  # ...and the outcome explains more than this share of its variance
_LEAST_READ = 0.5
_TARGETED = 500  # genes; among fewer, most may be markers


class Reference(NamedTuple):
    genes: np.ndarray
    scale: ReferenceScale


class _Candidates(NamedTuple):
    """Genes that may serve, the brightest first."""

    genes: np.ndarray
    levels: np.ndarray
    deviations: np.ndarray  # samples x genes: the logs about their level, which the chosen genes should cancel
    noise: np.ndarray  # by gene: the variance of the logs without the samples' brightness


def _is_marker(centred: np.ndarray, terms: np.ndarray) -> np.ndarray:
    total = (centred**2).sum(0)
    unexplained = (residuals(centred, terms) ** 2).sum(0)
    explained = total - unexplained
    n_samples, n_terms = terms.shape
    is_significant = explained * (n_samples - n_terms) > _MARKER_F * max(1, n_terms - 1) * unexplained
    return is_significant & (explained > _MARKER_SHARE * total)


def _steadiest(deviations: np.ndarray, places: np.ndarray, number: int) -> np.ndarray:
    """One of the places from each band of brightness, so that their slope can show a wrong scale.

    Each is the steadiest of its band, with half of its covariance with the genes before it counted against it.
    """
    number = min(number, len(places))
    ends = (np.geomspace(1, 11, number + 1) - 1) / 10 * len(places)  # the bands narrow toward the brightest
    ends = np.maximum(ends.round().astype(int), np.arange(number + 1))
    deviations = np.ascontiguousarray(deviations.T[places])
    squares = (deviations**2).sum(1)
    total = np.zeros(deviations.shape[1])
    chosen = []
    for start, stop in pairwise(ends):
        chosen.append(start + comparable(squares[start:stop] + deviations[start:stop] @ total).argmin())
        total += deviations[chosen[-1]]
    return places[chosen]


@dataclass(frozen=True)
class ReferenceChooser:
    """For one set of training samples. What does not depend on the panel is worked out once."""

    data: Data
    allowed: np.ndarray  # by gene: may serve

    @property
    def _plain(self) -> Expression:
        return self.data.expression.plain

    def _brightest_first(self, allowed: np.ndarray) -> np.ndarray:
        genes = np.flatnonzero(allowed)
        return genes[best_first(self._plain.filled.moments.mean[genes])]

    @cached_property
    def _floor(self) -> float | None:
        if self.data.expression.kind == "ct":
            return 0.0  # that of the non-detects
        return None if self._plain.kind == "counts" else floor_of(self._plain.filled.moments)

    def _scale(self, levels: np.ndarray, **options: Any) -> ReferenceScale:
        normalization = self.data.expression.normalization
        return ReferenceScale(
            self.data.expression.kind,
            normalization.unit if normalization.kind == "intensities" else normalization.one_read,
            levels,
            floor=self._floor if len(levels) else None,
            non_detect=normalization.coding.non_detect,
            log_base=normalization.coding.log_base,
            **options,
        )

    def _bright_genes(self) -> np.ndarray:
        """Well above the background and, where there is a choice, below the brightest, which saturate."""
        expression = self._plain
        is_log = expression.kind == "log"
        genes = self._brightest_first(
            self.allowed & self.data.eligible & (is_log | (expression.filled.moments.mean > 0))
        )
        n_bright = max(int((0.5 if is_log else 0.3) * len(genes)), 2 * _NUMBERS[-1])
        return evenly_spaced(genes[len(genes) // 200 : n_bright], _MOST_CANDIDATES)

    def _some_samples(self, genes: np.ndarray) -> tuple[np.ndarray, Outcome]:
        if self.data.n_samples <= _MOST_SAMPLES:
            return self._plain.raw.columns(genes), self.data.outcome
        view = self._plain.filled
        probe = view.matrix.columns(best_first(view.moments.mean, 16))
        rows = np.sort(evenly_spaced(canonical_samples(probe), _MOST_SAMPLES))
        return self._plain.raw.take_samples(rows).columns(genes), self.data.outcome.take(rows)

    @property
    def _loses_brightness(self) -> bool:
        """Whether the genes were chosen on values without it."""
        return self._plain.kind == "counts" or self._plain.normalization.levelling is not None

    @cached_property
    def _candidates(self) -> _Candidates | None:
        kind = self._plain.kind
        genes = self._bright_genes()
        if len(genes) < _FEWEST or self.data.expression.normalization.sparse_cells:
            return None
        values, outcome = self._some_samples(genes)
        gaps = np.isnan(values)
        mean = self._plain.filled.moments.mean[genes].astype(values.dtype)
        values = np.where(gaps, mean, values)
        if kind == "log" and np.mean(values == 0) > _PILED:
            return None  # in the logs of sparse cells, depth is no shift
        logs = values if kind == "log" else np.log(np.maximum(values, mean / 20))
        levels = logs.mean(0, dtype=float)
        as_given = logs - levels
        brightness = np.sort(as_given, axis=1)[:, len(genes) // 2, None]
        if not self._loses_brightness and self.data.n_genes < _TARGETED:
            brightness = residuals(brightness, outcome.terms)  # what all its genes share may be the signal
        relative = as_given - (brightness - brightness.mean())
        n_at_an_end = np.maximum((values == values.min(0)).sum(0), (values == values.max(0)).sum(0))
        fit = ~_is_marker(relative, outcome.terms) & (n_at_an_end <= 1 + _PILED * len(values)) & ~gaps.any(0)
        # Arrays come normalised, and their genes were chosen as given: the less the reference moves them, the better.
        deviations = relative if self._loses_brightness else as_given
        levels = levels if kind == "log" else np.exp(levels)
        return _Candidates(genes[fit], levels[fit], deviations[:, fit], (relative[:, fit] ** 2).mean(0))

    def _fallback(self, number: int | None) -> Reference:
        """Counts always lose their depth, which many genes show together. So do levelled values; others stay."""
        expression = self._plain
        if not self._loses_brightness or number == 0:
            return Reference(np.zeros(0, int), self._scale(np.zeros(0)))
        mean = expression.filled.moments.mean
        if expression.kind != "counts":
            genes = evenly_spaced(self._bright_genes(), number or _DEPTH_GENES)
            return Reference(genes, self._scale(mean[genes], trim=2 * _TRIM))
        allowed = self.allowed & self.data.eligible
        if mean[allowed].sum() < mean.sum() / 2:  # a mask of variable or faint genes does not show the depth
            allowed = self.allowed & (mean > 0)
        common = np.zeros(len(mean), bool)
        if expression.normalization.reference is not None:
            common[expression.normalization.reference] = True
        # A median of ratios resists markers, but needs genes that no sample lacks.
        if (allowed & common).sum() >= _FEWEST and np.mean(expression.filled.moments.low[common] > 0) > 0.5:
            genes = evenly_spaced(self._brightest_first(allowed & common), number or _DEPTH_GENES)
            return Reference(genes, self._scale(mean[genes], trim=2 * _TRIM))
        genes = self._brightest_first(allowed)[: number or _DEPTH_GENES]
        return Reference(genes, self._scale(mean[genes], pooled=True))

    def named(self, genes: np.ndarray) -> Reference:
        """The user's own. Only a gene that is read in most samples can show their brightness."""
        values = self._plain.raw.columns(genes).astype(float)
        is_log = self._plain.kind == "log"
        is_read = ~np.isnan(values) if is_log and self.data.expression.kind != "ct" else values > 0
        if len(faint := genes[is_read.mean(0) <= _LEAST_READ]):
            ids = self.data.expression.genes
            raise ValueError(
                f"The reference gene {listing(faint if ids is None else ids[faint])} is missing or undetected too "
                f"often to serve: it needs a value in more than {_LEAST_READ:.0%} of the samples."
            )
        levels = values.mean(0, where=is_read)
        has_zeros = self._plain.kind == "counts" and (values == 0).any()
        return Reference(genes, self._scale(levels, pooled=True) if has_zeros else self._scale(levels, trim=_TRIM))

    def choose(self, panel: np.ndarray, sensitivity: float, number: int | None) -> Reference:
        """`sensitivity` is how far a shift of all panel genes by 1 moves the model's score, in standard deviations."""
        if number == 0 or (candidates := self._candidates) is None:
            return self._fallback(number)
        places = np.flatnonzero(~np.isin(candidates.genes, panel))
        if len(places) < _FEWEST:
            return self._fallback(number)
        is_ct = self.data.expression.kind == "ct"  # those come unnormalised: noisy reference genes beat none
        for size in _NUMBERS if number is None else [number]:
            chosen = _steadiest(candidates.deviations, places, size)
            added_variance = sensitivity**2 * candidates.noise[chosen].sum() / len(chosen) ** 2
            is_last = size == number or len(chosen) == _NUMBERS[-1] or (is_ct and size == _NUMBERS[-1])
            if added_variance <= _MOST_ADDED_VARIANCE or is_last:
                return Reference(candidates.genes[chosen], self._scale(candidates.levels[chosen], trim=_TRIM))
        return self._fallback(None)
