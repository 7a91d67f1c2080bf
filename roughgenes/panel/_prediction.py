"""From new samples to a reading, or to a refusal that names the call that will work."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import check_choice, listing
from .._core.options import option
from .._data.clinical import encode_clinical
from .._data.kind import KIND_NOTES
from .._data.levels import factorize
from .._models.cohort import fewest_in_cohort, pattern_strength, read_cohort
from .._models.linear import read_with_profiles
from .._models.protocol import Reading
from .._models.transfer import RankScale, StudiesScale, cohort_values, merged
from ..selectors import NoSignalWarning
from ._dropping import without_genes
from ._file import Contents
from ._limits import Problem
from ._samples import NewSamples
from ._units import clinical_problems, log_base_problems

VALUES = {
    "counts": "unlogged counts",
    "intensities": "unlogged intensities",
    "log": "log values",
    "ct": "Ct values",
    "ranks": "ranks within each sample",
    "mixed": "the values of each study",
}
_FEW_REFERENCE = 12  # genes; of so few, none can be spared
_NEEDED_SHARE = 0.7  # of more reference genes
_NEEDED_SHARE_ON_REQUEST = 0.3
_NEEDED_FOR_RANKS = 100
_PROFILED_SHARE = 0.8  # of the profiles' genes, to judge single samples
_FAINT_PATTERN = 0.2


def _ways_across() -> str:
    return (
        f"For another platform or other units, predict the whole cohort with {option('adapt', 'cohort')}, recalibrate "
        f"on a few labelled samples, or train with {option('normalize', 'ranks')}."
    )


class Prediction(NamedTuple):
    reading: Reading
    unusable: np.ndarray
    unfamiliar: np.ndarray


@dataclass(frozen=True)
class Predictor:
    """One call of `Panel.predict`."""

    contents: Contents
    new: NewSamples
    adapt: str | None
    study: str | None
    missing: str
    outliers: str
    normalize: str | None

    def __post_init__(self) -> None:
        check_choice("adapt", self.adapt, [None, "cohort"])
        check_choice("missing", self.missing, ["error", "drop"])
        check_choice("outliers", self.outliers, ["error", "skip"])
        check_choice("normalize", self.normalize, ["auto", *KIND_NOTES, None])
        kind = self.contents.scale.kind
        if not self.adapt and kind in KIND_NOTES and self.normalize not in ("auto", None, kind):
            raise ValueError(
                f"The panel expects {VALUES[kind]}, but {option('normalize', self.normalize)} says that these are "
                f"{VALUES[self.normalize]}. {_ways_across()}"
            )

    def run(self) -> Prediction:
        ready = self._with_genes_settled()
        prediction = ready._by_cohort() if self.adapt else ready._by_sample()
        if warning := self.contents.provenance.get("warning"):
            warnings.warn(f"When the genes were chosen: {warning}", NoSignalWarning, stacklevel=3)
        if (clinical := self.contents.clinical) is None:
            return prediction
        values = encode_clinical(self.new.obs, clinical.levels)
        unusable = prediction.unusable | self._unusable(clinical_problems(clinical, values))
        return prediction._replace(reading=clinical.added_to(prediction.reading, values), unusable=unusable)

    def _n_reference_needed(self) -> int:
        n_reference = self.new.n_reference
        if self.adapt:
            return 0
        if isinstance(self.contents.scale, RankScale):
            return min(_NEEDED_FOR_RANKS, n_reference // 2)
        if self.missing == "drop":
            return int(np.ceil(_NEEDED_SHARE_ON_REQUEST * n_reference))
        return n_reference if n_reference <= _FEW_REFERENCE else int(_NEEDED_SHARE * n_reference)

    def _with_genes_settled(self) -> "Predictor":
        new = replace(self.new, are_ct=True) if self.normalize == "ct" else self.new
        is_panel_gene = np.arange(new.needed.shape[1]) < new.n_genes
        is_lost = (new.columns[: len(is_panel_gene)] < 0) | new.is_blank
        required = is_panel_gene & (self.missing == "error")
        if self.adapt or isinstance(self.contents.scale, RankScale):
            required &= ~new.is_blank  # on another platform, a listed gene that is never detected is to be expected
        if (~is_lost[~is_panel_gene]).sum() < self._n_reference_needed():
            required |= ~is_panel_gene
        new.refuse_unmatched(required, way_out=f"pass {option('missing', 'drop')}")
        if not (lost := is_lost[is_panel_gene]).any():
            return self
        contents, cost = without_genes(self.contents, lost)
        warnings.warn(f"Without the genes {listing(new.ids[: new.n_genes][lost])}, {cost}.", stacklevel=5)
        kept = np.r_[~lost, np.ones(len(new.ids) - new.n_genes, bool)]
        new = replace(
            new, values=new.values[:, kept], columns=new.columns[kept], ids=new.ids[kept], n_genes=int((~lost).sum())
        )
        return replace(self, contents=contents, new=new)

    def _studies(self) -> dict[str | None, np.ndarray]:
        """The rows of each study: by the column that `study` names, or that of the training, or else all as one."""
        obs = self.new.obs
        column = self.study or self.contents.provenance.get("selection", {}).get("study")
        if column not in obs.columns:
            if self.study is not None and self.adapt:
                raise ValueError(f"{option('study', self.study)} is not a column of the sample annotation (obs).")
            return {self.study: np.arange(len(obs))}
        codes, names = factorize(obs[column])
        return {[*names, None][code]: np.flatnonzero(codes == code) for code in np.unique(codes)}

    def _read_cohort(self, study: str | None, rows: np.ndarray) -> Reading:
        linear = self.contents.model
        values = self.new.needed[rows]
        cohort = "The cohort" if study is None else f"Study {study!r}"
        if len(rows) < (fewest := fewest_in_cohort(len(linear.means))):
            raise ValueError(
                f"{cohort} has {len(rows)} samples, too few for a scale of its own: "
                f"{option('adapt', 'cohort')} needs {fewest}. "
                f"Recalibrate on labelled samples, or train with {option('normalize', 'ranks')}, "
                "which calls single samples."
            )
        kind = self.new.kind(self.normalize, rows)
        if kind == "counts" and np.isnan(self.new.reference).all():
            warnings.warn("Without the reference genes, the counts keep their differences in depth.", stacklevel=6)
        logs = cohort_values(values, self.new.n_genes, kind)
        if pattern_strength(linear, logs) < _FAINT_PATTERN:
            warnings.warn(
                f"{cohort} hardly shows the panel's pattern. If it holds only one class, "
                f"{option('adapt', 'cohort')} splits that "
                "class, and the calls mean nothing.",
                stacklevel=6,
            )
        return read_cohort(linear, logs)

    def _by_cohort(self) -> Prediction:
        studies = self._studies()
        reading = merged([self._read_cohort(*study) for study in studies.items()], list(studies.values()))
        is_empty = reading.checks["missing"] == 1
        problems = [Problem("all their panel genes are missing", is_empty)] if is_empty.any() else []
        return Prediction(reading, self._unusable(problems), np.zeros(len(is_empty), bool))

    def _read_known_studies(self, scale: StudiesScale) -> Reading:
        studies = self._studies()
        readings = []
        for name, rows in studies.items():
            if name is None or (own := scale.of(name)) is None:
                raise ValueError(
                    f"The panel was trained on several studies ({listing(one.study for one in scale.studies)}), each "
                    "on its own scale, and these samples are not marked as from one of them. For a new study, use "
                    f"{option('adapt', 'cohort')} or recalibrate; for a training study, "
                    f"name it with {option('study')}."
                )
            readings.append(self.contents.model.read(own, self.new.needed[rows]))
        return merged(readings, list(studies.values()))

    def _read(self) -> Reading:
        contents, new = self.contents, self.new
        if isinstance(contents.scale, StudiesScale):
            return self._read_known_studies(contents.scale)
        if isinstance(contents.scale, RankScale):
            is_ct = self.normalize == "ct" or (self.normalize == "auto" and new.are_ct)
            listed = np.flatnonzero(new.columns[new.n_genes : new.needed.shape[1]] >= 0)
            values = np.hstack([new.needed[:, : new.n_genes], new.reference[:, listed]])
            return contents.model.read(RankScale(contents.scale.levels[listed], is_ct), values)
        is_found = new.columns[new.needed.shape[1] :] >= 0
        reading = read_with_profiles(contents.scale, contents.model, contents.profiles, new.values)
        if contents.profiles is not None and is_found.mean() < _PROFILED_SHARE:
            del reading.checks["nearest"]
        return reading

    def _by_sample(self) -> Prediction:
        reading = self._read()
        limits = self.contents.limits
        problems = log_base_problems(self.contents, self.new)
        problems += limits.problems(reading, has_whole_numbers(self.new.needed))
        return Prediction(reading, self._unusable(problems), limits.unfamiliar(reading))

    def _unusable(self, problems: list[Problem]) -> np.ndarray:
        samples = self.new.obs.index
        unusable = np.any([np.zeros(len(samples), bool), *(problem.samples for problem in problems)], axis=0)
        if not problems or self.outliers == "skip":
            return unusable
        cause, affected, advice = problems[0]
        are_few = unusable.mean() <= 0.5
        if not advice:
            kind: Any = self.contents.scale.kind
            advice = f"The panel expects {VALUES.get(kind, kind)}, prepared like its training samples."
            advice += "" if are_few else f" {_ways_across()}"
        if are_few:
            advice += f" {option('outliers', 'skip')} classifies the other samples."
        raise ValueError(
            f"{affected.sum()} of {len(samples)} samples ({listing(samples[affected], 4)}) cannot be classified: "
            f"{cause}. {advice}"
        )


def has_whole_numbers(values: np.ndarray) -> bool:
    return not (np.floor(values) < values).any()
