"""The panel file: plain JSON, checked in full when it is read."""

import json
import re
from typing import Any

import msgspec
import numpy as np

from .._models.clinical import ClinicalScores
from .._models.linear import Linear
from .._models.parts import Part, require
from .._models.profiles import Profiles
from .._models.scale import ReferenceScale
from .._models.transfer import RankScale, StudiesScale
from ._calls import ClassCalls
from ._forecasts import RiskForecast, ValueForecast
from ._genes import Gene
from ._limits import Limits
from ._seen import SeenSamples

FORMAT = "roughgenes panel"
VERSION = 2
# JSON text holds no bare line break, so this can match only a list of numbers.
_NUMBER_LIST = re.compile(r"\[\n[-+.,\de\s]+\]")


class Contents(Part, frozen=True):
    panel: list[Gene]
    reference: list[Gene]
    provenance: dict[str, Any]
    scale: ReferenceScale | RankScale | StudiesScale
    model: Linear
    output: ClassCalls | RiskForecast | ValueForecast
    limits: Limits
    clinical: ClinicalScores | None = None
    profiles: Profiles | None = None
    profiled: list[Gene] = []  # the genes of the profiles  # noqa: RUF012
    seen: list[SeenSamples] = []  # the training samples, then each bridge  # noqa: RUF012

    @property
    def outcome(self) -> str:
        """Its kind."""
        return str(self.output.__struct_config__.tag)

    def __post_init__(self) -> None:
        require(self.model.weights.shape == (self.output.n_scores, len(self.panel)), "the weights do not fit the genes")
        require(len(self.panel), "it has no genes")
        if isinstance(self.scale, StudiesScale):
            for study in self.scale.studies:
                require(len(study.baseline) == len(self.panel), "a study's baseline does not fit the genes")
                require(np.isin(study.reference, range(len(self.reference))).all(), "a study's reference is amiss")
        else:
            require(len(self.scale.levels) == len(self.reference), "the levels do not fit the reference genes")
        require(self.clinical is None or len(self.clinical.intercepts) == self.output.n_scores, "clinical is amiss")
        n_profiled = 0 if self.profiles is None else self.profiles.means.shape[1]
        require(n_profiled == len(self.profiled), "the profiles do not fit their genes")
        require(isinstance(self.provenance.get("gene_ids_sha256"), str), "provenance is amiss")


def dumps(contents: Contents) -> str:
    plain = msgspec.to_builtins(contents, enc_hook=lambda array: array.tolist())
    text = json.dumps(
        {"format": FORMAT, "format_version": VERSION, **plain}, indent=2, ensure_ascii=False, allow_nan=False
    )
    return _NUMBER_LIST.sub(lambda found: f"[{' '.join(found[0][1:-1].split())}]", text) + "\n"


def _array(kind: type, value: Any) -> np.ndarray:
    array = np.array(value)
    require(array.dtype.kind in "if" and array.ndim, "expected an array of numbers")
    return array


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    output = {name: content[name] for name in ("classes", "calibration", "neighbourhood")}
    reference = content["provenance"].get("selection", {}).get("reference")
    output |= {"kind": "classes", "positive": int(reference != content["classes"][-1])}
    # Its scores became log-odds only through the calibration.
    model = {**content["classifier"], "sharpness": output["calibration"]["sharpness"]}
    output["calibration"] = {**output["calibration"], "sharpness": 1.0}
    return {**content, "scale": {"method": "reference genes", **content["scale"]}, "model": model, "output": output}


def loads(text: str | bytes, source: str) -> Contents:
    try:
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(f"{source} is damaged or not a panel file: it is not JSON ({error}).") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{source} is not a roughgenes panel file.")
    version = content.get("format_version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, newer than this release's {VERSION}. Upgrade roughgenes."
        )
    try:
        require(version in (1, VERSION), f"format_version is {version!r}")
        return msgspec.convert(_from_version_1(content) if version == 1 else content, Contents, dec_hook=_array)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} is damaged: {problem}. Save the panel again.") from None
