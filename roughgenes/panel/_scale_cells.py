"""Each scale of a panel as spreadsheet formulas."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from .._data.coding import Coding
from .._models.scale import ReferenceScale
from .._models.transfer import RankScale, StudyScale
from ._sheet import Cell, Sheet

_PAST_ANY_RUN = 61  # cycles, as `RankScale` takes them
_USUAL_CT = (36, 16)  # of the faintest gene and the brightest
_BRIGHTER = 1.25  # the worked sample is, so that its reference genes have something to remove


@dataclass(frozen=True)
class Sample:
    """The panel genes and then the reference genes, in the first rows of one column."""

    column: str
    names: list[str]
    values: np.ndarray
    n_genes: int

    @property
    def rows(self) -> range:
        return range(1, len(self.names) + 1)

    @property
    def reference_rows(self) -> range:
        return self.rows[self.n_genes :]

    def reference_range(self, column: str) -> str:
        return f"{column}{self.n_genes + 1}:{column}{len(self.names)}"

    def cells(self, rows: range, formulas: list[str], values: np.ndarray) -> list[Cell]:
        return [
            Cell(row, formula, self.names[row - 1], value)
            for row, formula, value in zip(rows, formulas, values, strict=True)
        ]


@singledispatch
def scale_formulas(scale: Any, sheet: Sheet, sample: Sample) -> tuple[str, list[str]]:
    """Add the steps that lead to the scaled panel genes. Gives the heading and the formulas of the last."""
    raise NotImplementedError


@singledispatch
def typical_reference(scale: Any) -> np.ndarray:
    """Values that a sample's reference genes may have."""
    raise NotImplementedError


def _decoded(coding: Coding, sheet: Sheet, sample: Sample) -> tuple[str, np.ndarray]:
    """The column and the values of what Ct values and logged counts stand for."""
    cells = [f"{sample.column}{row}" for row in sample.rows]
    if (last := coding.non_detect) is not None:
        heading = f"The cycles before {sheet.number(last)}; 0 for a gene that was not detected"
        zero_is_undetected = not coding.plain(np.zeros(1))[0]
        tests = "ISNUMBER({0}), {0} < {1}" + (", {0} <> 0" if zero_is_undetected else "")
        formulas = [f"IF(AND({tests.format(cell, last)}), {last} - {cell}, 0)" for cell in cells]
    elif coding.log_base is not None:
        heading = "The counts behind the logs"
        formulas = [f"POWER({coding.log_base}, {cell}) - 1" for cell in cells]
    else:
        return sample.column, sample.values
    plain = coding.plain(sample.values)
    return sheet.add(heading, sample.cells(sample.rows, formulas, plain)), plain


def _is_shifted(scale: ReferenceScale) -> bool:
    return scale.kind in ("log", "ct") and scale.log_base is None


def _brightness(scale: ReferenceScale, sheet: Sheet, sample: Sample, column: str, plain: np.ndarray) -> str:
    """Its cell."""
    if scale.pooled:
        formula = f"SUM({sample.reference_range(column)}) / {sheet.number(scale.levels.sum())}"
    else:
        cells = [f"{column}{row}" for row in sample.reference_rows]
        own = plain[sample.n_genes :]
        if _is_shifted(scale):
            formulas = [f"{cell} {sheet.signed(-level)}" for cell, level in zip(cells, scale.levels, strict=True)]
            relative = own - scale.levels
        else:
            formulas = [f"{cell} / {sheet.number(level)}" for cell, level in zip(cells, scale.levels, strict=True)]
            relative = own / scale.levels
        if scale.kind == "ct":
            formulas = [f'IF({cell} > 0, {formula}, "")' for cell, formula in zip(cells, formulas, strict=True)]
        heading = "Each reference gene against its level in training"
        among = sample.reference_range(sheet.add(heading, sample.cells(sample.reference_rows, formulas, relative)))
        is_trimmed = scale.trim * len(cells) >= 1
        formula = f"TRIMMEAN({among}, {2 * scale.trim:g})" if is_trimmed else f"AVERAGE({among})"
    value = scale.brightness(sample.values[None, sample.n_genes :])[0]
    name = "shift" if _is_shifted(scale) else "size factor"
    return sheet.add("What the reference genes have in common", [Cell(1, formula, name, value)]) + "1"


@scale_formulas.register
def _by_reference_genes(scale: ReferenceScale, sheet: Sheet, sample: Sample) -> tuple[str, list[str]]:
    column, plain = _decoded(Coding(scale.non_detect, scale.log_base), sheet, sample)
    brightness = _brightness(scale, sheet, sample, column, plain) if len(scale.levels) else None

    def scaled(cell: str) -> str:
        formula = cell if brightness is None else f"{cell} {'-' if _is_shifted(scale) else '/'} {brightness}"
        if (floor := scale.floor) is not None:
            formula = f"IF({cell} = {floor}, {floor}, MAX({formula}, {floor}))"
        if _is_shifted(scale):
            return formula
        formula += "" if scale.unit == 1 else f" / {sheet.number(scale.unit)}"
        return f"ASINH({formula})" if scale.kind == "intensities" else f"LOG(1 + MAX({formula}, 0), 2)"

    return "The panel genes, normalised", [scaled(f"{column}{row}") for row in sample.rows[: sample.n_genes]]


@typical_reference.register
def _at_training_levels(scale: ReferenceScale) -> np.ndarray:
    plain = scale.levels + np.log2(_BRIGHTER) if _is_shifted(scale) else scale.levels * _BRIGHTER
    if scale.non_detect is not None:
        return scale.non_detect - plain
    return plain if scale.log_base is None else np.log1p(plain) / np.log(scale.log_base)


@scale_formulas.register
def _by_study(scale: StudyScale, sheet: Sheet, sample: Sample) -> tuple[str, list[str]]:
    _, formulas = scale_formulas(scale.scale, sheet, sample)
    return "The panel genes, on the scale that the studies share", [
        f"({formula}) / {sheet.number(scale.unit)} {sheet.signed(-baseline)}"
        for formula, baseline in zip(formulas, scale.baseline, strict=True)
    ]


@typical_reference.register
def _of_study(scale: StudyScale) -> np.ndarray:
    return typical_reference(scale.scale)


@scale_formulas.register
def _by_rank(scale: RankScale, sheet: Sheet, sample: Sample) -> tuple[str, list[str]]:
    column, _ = _decoded(Coding(_PAST_ANY_RUN if scale.is_ct else None), sheet, sample)
    among = sample.reference_range(column)
    return "Each panel gene as the share of the reference genes that are lower", [
        f'COUNTIF({among}, "<" & {column}{row}) / {len(scale.levels)}' for row in sample.rows[: sample.n_genes]
    ]


@typical_reference.register
def _in_usual_order(scale: RankScale) -> np.ndarray:
    return np.linspace(*_USUAL_CT, len(scale.levels)) if scale.is_ct else np.arange(1.0, len(scale.levels) + 1)
