"""Weka's ARFF, dense or sparse.

SciPy's reader knows neither sparse rows nor string attributes, and gene names repeat, which ARFF libraries refuse.
"""

import re
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from ._grid import TextGrid, check_size
from ._layout import read_table
from ._messages import CUT_SHORT, quoted
from ._table import Options, Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^{{]+?)\s*(\{{.*\}}|(?<=[\s'\"])(?:numeric|real|integer|string|date)\b[^%]*)\s*(%.*)?",
    re.IGNORECASE,
)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^,\s{{}}%]+")


class _Attribute(NamedTuple):
    name: str
    numeric: bool
    omitted: str  # What a sparse row means by leaving it out.


def read_arff(data: bytes, options: Options) -> AnnData:
    lines = data.decode().split("\n")
    attributes, start = _attributes(lines)
    check_size(sum(line.strip()[:1] not in ("", "%") for line in lines[start:]), len(attributes))
    omitted = [attribute.omitted for attribute in attributes]
    dense = (_as_csv(number, line, omitted) for number, line in enumerate(lines[start:], start + 1))
    grid = TextGrid("\n".join(dense).encode(), ",", first_line=start + 1)
    table = Table(grid, np.array([attribute.name for attribute in attributes], object), grid.rows)
    if not len(grid.rows):
        raise ValueError(f"has no values: {CUT_SHORT}")
    table.check_widths(len(attributes))
    annotation = [*options.annotation, *(name for name, numeric, _ in attributes if not numeric)]
    return read_table(table, options._replace(genes_in="columns", annotation=annotation, decimal="."))


def _attributes(lines: list[str]) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the @data line."""
    attributes: list[_Attribute] = []
    for number, line in enumerate(lines, 1):
        line = line.strip()
        if line.lower().startswith("@data") and attributes:
            return attributes, number
        if not line or line.lower().startswith(("%", "@relation")):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise ValueError(f"line {number}, {quoted(line)}, is not a numeric, nominal, string or date @attribute")
        numeric = match[2].lower().startswith(("numeric", "real", "integer"))
        nominal = [token for token in _tokens(match[2]) if token not in "{}"] if match[2][0] == "{" else []
        attributes.append(_Attribute(_unquoted(match[1]), numeric, "0" if numeric else next(iter(nominal), "?")))
    raise ValueError(f"has no @data line: {CUT_SHORT}")


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if re.fullmatch(_QUOTED, token) else token


def _tokens(text: str) -> list[str]:
    return [_unquoted(token) if token[0] in "'\"" else token for token in _TOKEN.findall(text) if token[0] != "%"]


def _as_csv(number: int, line: str, omitted: list[str]) -> str:
    if "," in line and not any(mark in line for mark in "'\"{%"):
        return line
    cells = _tokens(line)
    if len(cells) > 3 and cells[-3] == "{" and cells[-1] == "}":
        raise ValueError(f"line {number} has an instance weight, which nothing here would honour; remove it")
    cells = ['"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell for cell in cells]
    return ",".join(_filled(number, cells, omitted) if cells[:1] == ["{"] else cells)


def _filled(number: int, tokens: list[str], omitted: list[str]) -> list[str]:
    cells = omitted.copy()
    positions = tokens[1:-1:2]
    values = tokens[2:-1:2]
    sound = all(position.isdecimal() and int(position) < len(cells) for position in positions)
    if tokens[-1] != "}" or len(positions) != len(values) or not sound:
        raise ValueError(f"line {number} is not a sparse row of {len(cells)} attributes; mend it, or else {CUT_SHORT}")
    for position, value in zip(positions, values, strict=True):
        cells[int(position)] = value
    return cells
