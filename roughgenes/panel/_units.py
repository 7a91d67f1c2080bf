"""New values that look sound but are in other units: logs to another base, or an age in days."""

from itertools import permutations

import numpy as np

from .._data.clinical import FAR_BEYOND, is_in_other_units, terms_of
from .._models.clinical import ClinicalScores
from .._models.scale import ReferenceScale
from .._stats.order import evenly_spaced
from ._file import Contents
from ._limits import Problem
from ._samples import BLANK_FROM, NewSamples

_BASES = {"log2": 2, "natural logs": np.e, "log10": 10}
_PROBED = 200  # samples
_LEVEL_TOLERANCE = 1.15  # at the usual level of 8 in log2, that allows for twice the depth
_LEAST_LIKENESS = 0.7  # the correlation of the genes' levels with those in training, below which a slope says little
_A_COHORT = 5  # samples; the median of so many is not one odd patient
_COHORT_BEYOND = 2  # times the training range


def _training_levels(contents: Contents) -> np.ndarray | None:
    """By gene of `NewSamples`, for logs with reference genes. Without those, `Limits` sees any change of level."""
    scale = contents.scale
    if not isinstance(scale, ReferenceScale) or contents.profiles is None:
        return None
    if scale.kind != "log" or scale.log_base is not None or not len(scale.levels):
        return None
    return np.concatenate([contents.model.means.mean(0), scale.levels, contents.profiles.means.mean(0)])


def log_base_problems(contents: Contents, new: NewSamples) -> list[Problem]:
    """Another base multiplies the genes' levels and their differences alike. Brightness changes only the first."""
    if (expected := _training_levels(contents)) is None:
        return []
    observed = evenly_spaced(new.values, _PROBED).mean(0)
    is_known = ~np.isnan(observed)
    expected = expected[is_known]
    observed = observed[is_known]
    if len(expected) < 3 or not expected.mean() > expected.std() > 0:  # centred values have no level
        return []
    level = observed.mean() / expected.mean()
    slope = (expected - expected.mean()) @ observed / (len(expected) * expected.var())
    if slope * expected.std() <= _LEAST_LIKENESS * observed.std():
        return []
    for then, now in permutations(_BASES, 2):
        factor = np.log(_BASES[then]) / np.log(_BASES[now])
        if 1 / _LEVEL_TOLERANCE < level / factor < _LEVEL_TOLERANCE and abs(slope - factor) < abs(slope - 1):
            cause = f"their values are {level:.2f} times those in training, as {now} are of {then}"
            return [Problem(cause, np.ones(len(new.values), bool))]
    return []


def clinical_problems(clinical: ClinicalScores, values: np.ndarray) -> list[Problem]:
    """`values` are samples x terms."""
    problems = []
    for term, column, (low, high) in zip(terms_of(clinical.levels), values.T, clinical.ranges, strict=True):
        known = column[~np.isnan(column)]
        if not len(known) and len(column) >= BLANK_FROM:
            advice = "Fill it in, or save a panel without it."
            problems.append(Problem(f"{term.column!r} is missing in every one", np.isnan(column), advice))
        if term.level is not None or not len(known):
            continue
        affected = np.abs(column) > FAR_BEYOND * max(-low, high)
        if is_in_other_units(known, low, high, _COHORT_BEYOND if len(known) >= _A_COHORT else FAR_BEYOND):
            affected = ~np.isnan(column)
        if affected.any():
            cause = f"their {term.column!r} is about {np.median(column[affected]):g}, in training {low:g} to {high:g}"
            problems.append(Problem(cause, affected, "Give it in the units of the training, and a gap as missing."))
    return problems
