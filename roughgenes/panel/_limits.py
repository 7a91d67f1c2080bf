"""When samples are on another scale, or of another kind, than the training samples."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import median_abs_deviation

from .._models.parts import Part, require_shape
from .._models.protocol import Reading
from .._validation.folds import HeldOut

_LEAST_DISTANCE = 12  # standard deviations; wide enough for any real sample from another laboratory
_SLOPES = (0.4, 2.5)  # of the reference genes; logged against unlogged values lie far outside
_LEAST_LEVEL = 0.4  # in log units; totals of 10,000 and of 15,000 call alike
# The misfit of a cohort's reference genes, over that of the training samples. Another laboratory's is often 3.
_MOST_MISFIT = 4.0
_MOST_MISFIT_OF_OTHER_UNITS = 2.0  # if only one of the two has whole numbers, as with counts and TPM
_FLAGGED_SHARE = 0.1  # of held-out training samples
_FEWEST_IN_CLASS = 3
_SIGNS = ("angle", "excess")


class Problem(NamedTuple):
    cause: str
    samples: np.ndarray
    advice: str = ""  # if it is not the genes that are on another scale


class Familiarity(Part, frozen=True):
    """How unlike their nearest class profile the training samples were, when held out."""

    usual: np.ndarray  # classes x signs
    spreads: np.ndarray  # by sign
    limit: float

    def __post_init__(self) -> None:
        require_shape((len(self.usual), len(_SIGNS)), usual=self.usual)
        require_shape((len(_SIGNS),), spreads=self.spreads)

    def strangeness(self, checks: Any) -> np.ndarray:
        signs = np.column_stack([checks[name] for name in _SIGNS])
        return ((signs - self.usual[checks["nearest"].astype(int)]) / self.spreads).sum(1)


def _fit_familiarity(held_out: HeldOut) -> Familiarity:
    n_groups = held_out.data.outcome.groups.max() + 1
    nearest = []
    for split, trial in zip(held_out.splits, held_out.trials[0], strict=True):
        learned = np.unique(held_out.data.outcome.groups[split.train])  # a fold may lack a class
        nearest.append(learned[trial.reading.checks.get("nearest", np.zeros(0, int))])
    checks = {"nearest": np.concatenate(nearest), **{name: held_out.check(name) for name in _SIGNS}}
    signs = np.column_stack([checks[name] for name in _SIGNS])
    by_class = [signs[checks["nearest"] == code] for code in range(n_groups)]
    usual = np.array([np.median(own if len(own) >= _FEWEST_IN_CLASS else signs, axis=0) for own in by_class])
    spreads = np.median(np.abs(signs - usual[checks["nearest"]]), axis=0) + 1e-3
    strangeness = Familiarity(usual, spreads, 0).strangeness(checks)
    return Familiarity(usual, spreads, float(np.quantile(strangeness, 1 - _FLAGGED_SHARE)))


class Limits(Part, frozen=True):
    distance: float
    slope_spread: float  # among the training samples; large if the reference genes are of nearly one level
    misfit: float | None = None  # of the reference genes to their levels: the training samples' median
    misfit_spread: float = 0.0  # of its log
    level_spread: float | None = None
    whole_numbers: bool | None = None  # of training counts
    familiarity: Familiarity | None = None

    def _off_scale(self, slope: Any, n_samples: int = 1) -> Any:
        beyond_noise = np.abs(slope - 1) > _margin(self.slope_spread, n_samples)
        return (self.slope_spread < 0.7) & beyond_noise & ((slope < _SLOPES[0]) | (slope > _SLOPES[1]))

    def _misfit_limit(self, whole_numbers: bool) -> float:
        return _MOST_MISFIT if self.whole_numbers in (None, whole_numbers) else _MOST_MISFIT_OF_OTHER_UNITS

    def problems(self, reading: Reading, whole_numbers: bool) -> list[Problem]:
        """Those that affect any sample, the likeliest cause first."""
        checks = reading.checks
        n_samples = len(reading.scores)
        pattern = "their reference genes do not have the training pattern"
        of_cohort = {pattern: self._off_scale(np.median(checks["slope"]), n_samples)}
        if self.level_spread is not None and "level" in checks:
            level = np.median(checks["level"])
            side = "higher" if level > 0 else "lower"
            cause = f"their values are {side} than in training, as after scaling to another total"
            of_cohort[cause] = abs(level) > max(_LEAST_LEVEL, _margin(self.level_spread, n_samples))
        if self.misfit is not None and "misfit" in checks:
            excess = np.log(np.median(checks["misfit"]) / self.misfit + 1e-9)
            limit = max(np.log(self._misfit_limit(whole_numbers)), _margin(self.misfit_spread, n_samples))
            of_cohort["their genes have other levels than in training, as in other units (TPM against counts)"] = (
                excess > limit
            )
        of_samples = {
            "all their panel genes or all their reference genes are missing or dark": checks["missing"] == 1,
            pattern: self._off_scale(checks["slope"]),
            "their panel genes lie far outside the training range": checks["distance"] > self.distance,
        }
        found = [Problem(cause, np.ones(n_samples, bool)) for cause, holds in of_cohort.items() if holds]
        return found + [Problem(cause, samples) for cause, samples in of_samples.items() if samples.any()]

    def unfamiliar(self, reading: Reading) -> np.ndarray:
        """By sample: unlike every training class."""
        if self.familiarity is None or "nearest" not in reading.checks:
            return np.zeros(len(reading.scores), bool)
        return self.familiarity.strangeness(reading.checks) > self.familiarity.limit


def _margin(spread: float, n_samples: int) -> float:
    """How far the median of so many samples can stray, if they are like those of a training class."""
    return spread * max(5 / np.sqrt(n_samples), 1.5)


def _root_mean_square(values: np.ndarray) -> float:
    values = values[~np.isnan(values)]
    return float(np.sqrt(np.mean(values**2))) if len(values) else 0.0


def fit_limits(held_out: HeldOut, own: Reading, whole_numbers: bool | None) -> Limits:
    """`own` is the final model's reading of training samples: its reference genes may not be the folds'."""
    distance = max(_LEAST_DISTANCE, 4 * float(held_out.check("distance").max()))
    slope_spread = max(_root_mean_square(slopes - 1) for slopes in (held_out.check("slope"), own.checks["slope"]))
    if not len(held_out.check("nearest")):
        return Limits(distance, slope_spread)
    misfit, level = held_out.check("misfit"), held_out.check("level")
    usual = float(np.median(misfit)) + 1e-9 if len(misfit) else None
    return Limits(
        distance,
        slope_spread,
        misfit=usual,
        misfit_spread=float(median_abs_deviation(np.log(misfit + 1e-9), scale="normal")) if usual else 0.0,
        level_spread=_root_mean_square(level) if len(level) else None,
        whole_numbers=whole_numbers,
        familiarity=_fit_familiarity(held_out),
    )
