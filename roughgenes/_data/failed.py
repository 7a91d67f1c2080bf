"""Find libraries, arrays and reactions that failed. One of them would swamp every gene's variance. No label is read."""

from dataclasses import replace

import numpy as np

from .._stats.order import best_first
from .expression import Expression
from .kind import FEWEST_GENES
from .tallies import Tallies

_DARK = 0.01  # of the usual depth or brightness
_LOG_DARK = np.log2(_DARK)
_MISSING_SOME = 0.9  # of the usual number of genes. Small values that miss none are on another scale
_MOST_DARK = 2  # arrays; more dim ones are a study on another scale
_PROBE_GENES = 64
_SAMPLED_GENES = 512  # the probe genes are the brightest of these
_MOST_FAILED = 0.25  # of the samples; more are a group of their own
_GENOME_WIDE = 1000  # common genes
_LEAST_OF_GENOME = 0.5  # no tissue lacks half of so many common genes...
_LEAST_OF_PANEL = 0.1  # ...but it may lack most of a targeted few
_SEEN_IN_A_CELL = 50  # genes; where the usual sample has fewer, one without any may be sound


def _dark_arrays(expression: Expression) -> np.ndarray:
    """By sample, for values without a floor: nearly all bright genes are dark or missing."""
    view = expression.filled
    sampled = np.arange(0, expression.raw.n_genes, 1 + expression.raw.n_genes // _SAMPLED_GENES)
    mean = view.moments.mean[sampled]
    low = view.moments.low[sampled]
    dark = mean * _DARK if expression.kind == "intensities" else mean + _LOG_DARK
    if len(sampled) < FEWEST_GENES or not (len(view.gappy) or (low <= dark).sum() >= min(_PROBE_GENES, len(low)) / 2):
        return np.zeros(expression.raw.n_samples, bool)
    bright = np.sort(best_first(mean, _PROBE_GENES))
    if not len(view.gappy) and np.mean(low[bright] <= dark[bright]) < 0.5:
        return np.zeros(expression.raw.n_samples, bool)
    probe = expression.plain.raw.columns(sampled[bright])
    n_seen = (probe > dark[bright]).sum(1)
    is_dark = n_seen < _LEAST_OF_PANEL * np.median(n_seen)
    is_blank = is_dark & ~(np.fmax.reduce(probe, axis=1) > np.fmin.reduce(probe, axis=1))
    is_dim = n_seen < np.median(n_seen) / 2
    return is_dark if (is_dim & ~is_blank).sum() <= _MOST_DARK else is_blank


def _shallow_libraries(expression: Expression, tallies: Tallies) -> np.ndarray:
    """By sample. Of single cells, which differ widely in depth, only empty ones have failed."""
    seen = tallies.genes_seen
    typical = np.median(seen)
    is_shallow = (tallies.totals < _DARK * np.median(tallies.totals)) & (seen < _MISSING_SOME * typical)
    is_shallow &= expression.kind == "counts"
    is_sound = ~is_shallow & (seen >= typical / 2)
    of_sound = replace(tallies, totals=tallies.totals[is_sound], genes_seen=seen[is_sound])
    n_common = len(of_sound.common)
    is_empty = (seen == 0) & (typical >= _SEEN_IN_A_CELL)
    if n_common < FEWEST_GENES or of_sound.looks_like_cells:
        return is_empty
    # A sample with gaps may come from a platform that has fewer genes.
    is_whole_genome = n_common >= _GENOME_WIDE and not len(expression.filled.gappy)
    failed = is_shallow | (seen < n_common * (_LEAST_OF_GENOME if is_whole_genome else _LEAST_OF_PANEL))
    return failed if failed.mean() <= _MOST_FAILED else is_empty


def failed_samples(expression: Expression) -> np.ndarray:
    """By sample."""
    if expression.normalize is None:
        return np.zeros(expression.raw.n_samples, bool)
    tallies = expression.tallies
    return _dark_arrays(expression) if tallies is None else _shallow_libraries(expression, tallies)
