"""The panel file: plain JSON, checked in full when it is read."""

import json
import re
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from .._gate.kind import KIND_NOTES
from .genes import Gene
from .model import Calibration, Classifier, Limits, Neighbourhood
from .scale import Scale

FORMAT = "roughgenes panel"
VERSION = 1
_SECTIONS = {
    "scale": Scale,
    "classifier": Classifier,
    "calibration": Calibration,
    "neighbourhood": Neighbourhood,
    "limits": Limits,
}
# JSON text holds no bare line break, so this can match only a list of numbers.
_NUMBER_LIST = re.compile(r"\[\n[-+.,\de\s]+\]")


def dumps(panel: Any) -> str:
    content = {"format": FORMAT, "format_version": VERSION, **asdict(panel)}
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=lambda array: array.tolist())
    return _NUMBER_LIST.sub(lambda found: f"[{' '.join(found[0][1:-1].split())}]", text) + "\n"


def _numbers(value: Any, shape: tuple[int, ...], name: str) -> Any:
    array = np.array(value)
    if array.dtype.kind not in "if" or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} should be finite numbers of shape {shape}")
    return array if shape else float(array)


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _parts(content: dict[str, Any]) -> dict[str, Any]:
    parts = {name: content[name] for name in ("classes", "provenance")}
    parts |= {name: [Gene(**gene) for gene in content[name]] for name in ("panel", "reference")}
    k, p, n = len(parts["classes"]), len(parts["panel"]), len(content["neighbourhood"]["points"])
    shapes = {"levels": (len(parts["reference"]),), "weights": (k, p), "intercepts": (k,), "means": (k, p)}
    shapes |= {"spread": (p,), "points": (n, k), "counts": (n, k)}
    for section, kind in _SECTIONS.items():
        found = {field.name: content[section][field.name] for field in fields(kind)}
        numbers = {name: _numbers(found[name], shapes.get(name, ()), name) for name in found if name != "kind"}
        parts[section] = kind(**found | numbers)
    scale, genes = parts["scale"], parts["panel"] + parts["reference"]
    _require(
        isinstance(parts["classes"], list) and len(set(parts["classes"])) == k > 1 and p, "classes or genes are amiss"
    )
    _require(all(isinstance(gene.id, str) and isinstance(gene.column, int) for gene in genes), "a gene is amiss")
    _require(isinstance(parts["provenance"]["gene_ids_sha256"], str), "provenance is amiss")
    _require(scale.kind in KIND_NOTES and scale.unit > 0 and 0 <= scale.trim < 0.5, "the scale is amiss")
    _require(scale.kind == "log" or (scale.levels > 0).all(), "levels should be positive")
    _require((parts["classifier"].spread > 0).all(), "spread should be positive")
    _require(parts["calibration"].sharpness >= 0 and 0 <= parts["calibration"].floor <= 1, "calibration is amiss")
    _require((parts["neighbourhood"].counts >= 0).all(), "counts should not be negative")
    return parts


def loads(text: str | bytes, source: str) -> dict[str, Any]:
    """The fields of a Panel."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source} is damaged or not a panel file: it is not JSON ({error}).") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{source} is not a roughgenes panel file.")
    version = content.get("format_version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, newer than this release's {VERSION}. Upgrade roughgenes."
        )
    try:
        _require(version == VERSION, f"format_version is {version!r}")
        return _parts(content)
    except (KeyError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} is damaged: {problem}. Save the panel again.") from None
