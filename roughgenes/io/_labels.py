"""Labels in a second file, and their join to the samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._annotation import Column, annotation, free_name
from ._broad import read_cls
from ._excel import label_sheets
from ._geo import read_geo_samples
from ._grid import fitted
from ._header import take_header
from ._match import match
from ._messages import listed, log
from ._names import is_id
from ._records import Records
from ._source import opened, unpacked


class _Join(NamedTuple):
    sheet: list[Column]
    name: str
    ids: list[str]
    positions: np.ndarray

    @property
    def matched(self) -> int:
        return int((self.positions >= 0).sum())


class Labels:
    """A sample sheet, the samples of a GEO series, or a CLS file."""

    def __init__(self, path: Path, holds_matrix: bool) -> None:
        with unpacked(path) as plain, opened(plain) as (kind, lines):
            self._by_position = kind == "cls"
            if kind in ("cls", "geo"):
                self._sheets = [read_cls(lines) if kind == "cls" else read_geo_samples(lines)]
            elif kind in ("table", "workbook"):
                tables = [Records.from_text(lines)] if kind == "table" else label_sheets(plain, holds_matrix)
                self._sheets = [_columns(records) for records in tables]
            else:
                raise ValueError(f"is a matrix ({kind}), not labels; give a sample sheet or a CLS file")

    def share_of(self, samples: list[str]) -> float:
        """The share of `samples` that have a label here."""
        if self._by_position:
            return float(len(samples) == len(self._sheets[0][0][1]))
        return max((join.matched for join in _joins(self._sheets, samples)), default=0) / max(len(samples), 1)

    def joined_to(self, obs: pd.DataFrame) -> pd.DataFrame:
        samples = list(map(str, obs.index))
        if not self._by_position:
            join = self._join(samples)
            columns: list[Column] = [(name, np.array(cells, object)[join.positions]) for name, cells in join.sheet]
        elif len(samples) == len((columns := self._sheets[0])[0][1]):
            log.info("Joined the labels by position, as CLS has no ids")
        else:
            raise ValueError(f"has {len(columns[0][1])} labels for {len(samples)} samples; give this matrix's own CLS")
        added = annotation(columns, obs.index, of_samples=True)
        clashes = {name: free_name(name, [*obs, *added]) for name in added if name in obs}
        return pd.concat([obs.rename(columns=clashes), added], axis=1)

    def _join(self, samples: list[str]) -> _Join:
        joins = _joins(self._sheets, samples)
        if all(join.matched < len(samples) for join in joins):
            headless = _joins([_header_as_row(sheet) for sheet in self._sheets], samples)
            joins = [join for join in headless if join.matched == len(samples)] or joins
        complete = [join for join in joins if join.matched == len(samples)]
        if not complete:
            raise ValueError(_unmatched(max(joins, key=lambda join: join.matched, default=None), samples))
        complete = [join for join in complete if is_id(join.name)] or [j for j in complete if j.name] or complete
        best = complete[0]
        if any(other.sheet is not best.sheet or (other.positions != best.positions).any() for other in complete):
            raise ValueError(
                f"the columns {listed(join.name for join in complete)} all match the samples, in different rows "
                "or sheets; keep only the right one"
            )
        log.info("Joined the labels on %r, leaving %d rows unused", best.name, len(best.ids) - len(samples))
        loose = {
            sample: best.ids[at] for sample, at in zip(samples, best.positions, strict=True) if sample != best.ids[at]
        }
        if loose:
            log.info("Matched %s to %s", listed(loose, 3), listed(loose.values(), 3))
        return best


def _columns(records: Records) -> list[Column]:
    header = take_header(records, of_matrix=False)
    rows = []
    for line, text in records:
        cells = [records.cell(cell) for cell in text.split(records.separator)]
        if len(cells) == len(header) or not text.startswith("#"):
            rows.append(tuple(fitted(line, cells, len(header))))
    return [(name, [row[at] for row in rows]) for at, name in enumerate(header)]


def _header_as_row(sheet: list[Column]) -> list[Column]:
    names = ["id", "label"] if len(sheet) == 2 else [f"column_{at + 1}" for at in range(len(sheet))]
    return [(name, [first, *cells]) for name, (first, cells) in zip(names, sheet, strict=True)]


def _joins(sheets: list[list[Column]], samples: Sequence[str]) -> list[_Join]:
    return [_Join(sheet, name, list(ids), match(samples, list(ids))) for sheet in sheets for name, ids in sheet]


def _unmatched(closest: _Join | None, samples: list[str]) -> str:
    repeated = pd.Index(samples)[pd.Index(samples).duplicated()].unique()
    if len(repeated):
        return f"cannot be joined to samples whose ids repeat ({listed(repeated)}); make the ids unique"
    if closest is not None and len(
        twice := pd.Index(closest.ids)[pd.Index(closest.ids).duplicated()].intersection(samples)
    ):
        return f"its column {closest.name!r} lists {listed(twice)} more than once; keep one row for each sample"
    if closest is None or not closest.matched:
        return f"no column holds the sample ids ({listed(samples, 3)}); add one, as labels are never joined by position"
    missing = [sample for sample, at in zip(samples, closest.positions, strict=True) if at < 0]
    return (
        f"its column {closest.name!r} has no unique match for {len(missing)} of {len(samples)} samples: "
        f"{listed(missing, 10)}; correct the ids, or add rows with an empty label to leave those samples out"
    )
