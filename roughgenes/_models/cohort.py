"""Score a cohort from another study on its own scale. No labels are read.

Each gene is standardised over the cohort. How far that is from the training scale depends on the cohort's mix of
classes, which is estimated by expectation-maximisation. So is how well each gene works on this platform: a gene that
does not follow the classes that the other genes show loses its weight.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from .._core.containers import as_matrix
from .._core.options import option
from .._data.coding import from_ct, non_detect_level
from .._data.kind import LARGEST_LOG, USUAL_CT, Kind
from .linear import Linear
from .protocol import Reading
from .scale import ReferenceScale

_FEWEST_SAMPLES = 10
_FEWEST_BY_CLASS = 3
# Of each class, added when the mix is estimated. A weaker prior does worse than assuming equal classes.
_PRIOR_SAMPLES = 20
_TRUSTED_FROM = 15  # samples at which the cohort and the training have an equal say in a gene's effect
_MOST_GAIN = 2  # a gene's effect over its training one
_LEAST_GAIN = 0.1  # of the median gene; below it, the genes show too little to be compared
_FEWEST_FELLOWS = 3  # markers of one class; of two that disagree, either may be wrong
_TRIM = 0.2
_MOST_ZEROS = 0.1
_LINEAR_BELOW = 0.2  # of the median intensity, so that arcsinh is a log for most values
_STEPS = 10
_LARGEST_Z = 3  # one wild value must not decide a call
_FEWEST_REFERENCE = 3


def fewest_in_cohort(n_scores: int) -> int:
    return max(_FEWEST_SAMPLES, _FEWEST_BY_CLASS * n_scores)


def recognise_few(values: np.ndarray) -> Kind:
    """The kind of values, from as few genes as a panel has."""
    known = values[~np.isnan(values)]
    is_whole = bool(np.all(known % 1 == 0))
    if not len(known) or (np.quantile(known, 0.99) < LARGEST_LOG and not (is_whole and known.min() >= 0)):
        return "log"
    return "counts" if known.min() >= 0 and (is_whole or (known == 0).any()) else "intensities"


def kind_of_few(values: np.ndarray, n_genes: int, normalize: Any, trained_on: str) -> Kind:
    """`values` are the panel genes and then the reference genes."""
    if normalize != "auto":
        return normalize or "log"
    kind = recognise_few(values)
    known = values[~np.isnan(values)]
    if kind != "log" or not len(known) or not USUAL_CT[0] < np.median(known) < USUAL_CT[1]:
        return kind
    if trained_on == "ct":
        return "ct"
    genes, reference = (part[~np.isnan(part)] for part in np.split(values, [n_genes], axis=1))
    if len(genes) and len(reference) and np.median(reference) < np.median(genes) - 1:  # they were chosen as bright
        raise ValueError(
            "The values could be Ct values, in which lower is more: the reference genes are the lowest. "
            f"Say so with {option('normalize', 'ct')}, or pass {option('normalize', 'log')}."
        )
    return kind


def _enough(usable: np.ndarray) -> np.ndarray:
    """A panel that has only a few reference genes needs all of them."""
    return np.flatnonzero(usable & (usable.sum() >= min(_FEWEST_REFERENCE, len(usable))))


def _log_scale(reference: np.ndarray) -> tuple[ReferenceScale, np.ndarray]:
    used = _enough(~np.isnan(reference).any(0) & ((reference == 0).mean(0) < _MOST_ZEROS))
    return ReferenceScale("log", 1.0, reference[:, used].mean(0), trim=_TRIM), used


def _ct_scale(genes: np.ndarray, reference: np.ndarray) -> tuple[ReferenceScale, np.ndarray]:
    non_detect = non_detect_level(as_matrix(np.hstack([genes, reference])))
    plain = from_ct(reference, non_detect)
    used = np.flatnonzero((plain > 0).mean(0) > 1 - _MOST_ZEROS)  # a laboratory may have just one or two
    levels = plain[:, used].mean(0, where=plain[:, used] > 0)
    return ReferenceScale("ct", 1.0, levels, trim=_TRIM, floor=0.0, non_detect=non_detect), used


def own_scale(
    kind: Kind, genes: np.ndarray, reference: np.ndarray, *, shift_logs: bool = False
) -> tuple[ReferenceScale, np.ndarray]:
    """The log-like scale of one cohort from its panel and reference genes, and which of the latter it uses."""
    if kind == "log":
        return _log_scale(reference if shift_logs else reference[:, :0])
    if kind == "ct":
        return _ct_scale(genes, reference)
    used = _enough((reference > 0).mean(0) > 0.5)
    levels = np.nanmean(np.maximum(reference[:, used], 0), axis=0, dtype=float)
    if kind == "counts":
        has_zeros = bool(len(used)) and bool((reference[:, used] == 0).mean() > _MOST_ZEROS)
        return ReferenceScale(kind, 1.0, levels, trim=_TRIM, pooled=has_zeros), used
    sizes = np.abs(genes[np.abs(genes) > 0])
    return ReferenceScale(kind, _LINEAR_BELOW * float(np.median(sizes)) if len(sizes) else 1.0, levels, _TRIM), used


def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene with mean 0 and variance 1 over the cohort, a gap counting as 0; and the genes that vary."""
    known = ~np.isnan(values)
    for _ in range(2):  # the second time without the wild values
        mean = values.sum(0, where=known) / np.maximum(known.sum(0), 1)
        centred = np.where(known, values - mean, 0)
        deviation = np.sqrt((centred**2).sum(0) / np.maximum(known.sum(0), 1))
        varies = deviation > 1e-9 * np.abs(mean)
        values = np.clip(centred / np.where(varies, deviation, np.inf), -_LARGEST_Z, _LARGEST_Z)
    return values, varies


def _on_training_scale(z: np.ndarray, means: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """In standard deviations within the classes: a cohort of this mix has this mean and this spread."""
    centre = mix @ means
    return centre + z * np.sqrt(1 + mix @ (means - centre) ** 2)


def _gains(values: np.ndarray, evidence: np.ndarray, mix: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """By gene: its effect on the classes that the other genes show, over its training effect.

    It is judged beside the other markers of its class. Without those, a class's only marker would seem to have failed.
    """
    by_others = softmax(evidence.sum(2, keepdims=True) - evidence + np.log(mix)[:, None], axis=1)
    seen = np.einsum("icg,ig->cg", by_others, values) / (by_others.sum(0) + 1e-9)
    gains = ((seen - seen.mean(0)) * trained).sum(0) / ((trained**2).sum(0) + 1e-9)
    marked = np.abs(trained).argmax(0) if len(trained) > 2 else np.zeros(len(gains), int)
    relative = np.ones(len(gains))
    for code in np.flatnonzero(np.bincount(marked) >= _FEWEST_FELLOWS):
        relative[marked == code] = gains[marked == code] / max(float(np.median(gains[marked == code])), _LEAST_GAIN)
    believed = len(values) / (len(values) + _TRUSTED_FROM)
    return np.clip(1 - believed + believed * relative, 0, _MOST_GAIN)


def _class_scores(z: np.ndarray, trained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log-likelihoods of the classes, and each sample's distance to the nearest. `trained` is classes x genes."""
    n_classes = len(trained)
    mix = np.full(n_classes, 1 / n_classes)
    means = trained
    some = z[:: 1 + z.size * n_classes // 2**22]  # enough to estimate from, in bounded memory
    for _ in range(_STEPS):
        values = _on_training_scale(some, means, mix)
        evidence = (values[:, None] - means / 2) * means  # samples x classes x genes
        shares = softmax(evidence.sum(2) + np.log(mix), axis=1)
        mix = (shares.sum(0) + _PRIOR_SAMPLES) / (len(some) + _PRIOR_SAMPLES * n_classes)
        means = trained * _gains(values, evidence, mix, trained)
    values = _on_training_scale(z, means, mix)
    scores = values @ means.T - (means**2).sum(1) / 2
    residuals = values - softmax(scores + np.log(mix), axis=1) @ means
    # The genes were taken as independent. Their correlation in the cohort makes the scores surer than they should be.
    overstatement = (residuals @ means.T).var(0).sum() / ((means**2).sum() + 1e-9)
    distance = np.sqrt(((values - means[scores.argmax(1)]) ** 2).mean(1))
    return scores / max(overstatement, 1), distance


def read_cohort(linear: Linear, values: np.ndarray) -> Reading:
    """`values` are the cohort's panel genes on any log-like scale."""
    z, varies = standardised(values)
    if not varies.any():
        raise ValueError("No panel gene varies in the cohort, so it has no scale of its own.")
    centre = linear.means.mean(0)
    if len(linear.means) == 1:
        scores = linear.scores(centre + z * linear.spread)
        distance = np.sqrt((z**2).mean(1))
    else:
        scores, distance = _class_scores(z[:, varies], ((linear.means - centre) / linear.spread)[:, varies])
        scores *= min(linear.sharpness, 1)
    return Reading(scores, scores.argmax(1), {"distance": distance, "missing": np.isnan(values).mean(1)})


def pattern_strength(linear: Linear, values: np.ndarray) -> float:
    """How much the panel's genes vary together: 1 if as the training classes make them, 0 if not at all."""
    z, varies = standardised(values)
    effects = ((linear.means - linear.means.mean(0)) / linear.spread)[:, varies]
    loadings = effects / np.sqrt(1 + (effects**2).mean(0))
    expected = loadings.T @ loadings / len(loadings)
    np.fill_diagonal(expected, 0)
    if not expected.any():
        return 1.0
    return float((z[:, varies].T @ z[:, varies] / len(z) * expected).sum() / (expected**2).sum())
