"""Weka's ARFF, dense or sparse.

SciPy's reader knows neither sparse rows nor string attributes, and gene names repeat, which ARFF libraries refuse.
"""

import re
from typing import NamedTuple

from anndata import AnnData

from ._assemble import assemble
from ._grid import Grid
from ._messages import CUT_SHORT, quoted
from ._names import is_about_samples, is_id
from ._records import Records, joined
from ._source import Lines

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^{{]+?)\s*(\{{.*\}}|(?<=[\s'\"])(?:numeric|real|integer|string|date)\b[^%]*)\s*(%.*)?",
    re.IGNORECASE,
)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^,\s{{}}%]+")
_NEEDS_TOKENS = re.compile("['\"{%]")


class _Attribute(NamedTuple):
    name: str
    numeric: bool
    omitted: str  # What a sparse row means by leaving it out.


def read_arff(lines: Lines, groupby: str | None) -> AnnData:
    attributes = _attributes(lines)
    header = [attribute.name for attribute in attributes]
    textual = [
        at
        for at, (name, numeric, _) in enumerate(attributes)
        if not numeric or name == groupby or is_about_samples(name) or is_id(name)
    ]
    grid = Grid(Records(_dense_lines(lines, attributes), ","), header, textual)
    ids = (at for at in textual if is_id(header[at]) and len(set(grid.text[at])) == len(grid.lines))
    return assemble(grid, next((at for at in ids if header[at] != groupby), None), genes_in="columns")


def _attributes(lines: Lines) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        line = line.strip()
        if line.lower().startswith("@data") and attributes:
            return attributes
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


def _dense_lines(lines: Lines, attributes: list[_Attribute]) -> Lines:
    omitted = [attribute.omitted for attribute in attributes]
    for number, line in lines:
        if "," in line and not _NEEDS_TOKENS.search(line):
            yield number, line
            continue
        cells = _tokens(line)
        if len(cells) > 3 and cells[-3] == "{" and cells[-1] == "}":
            raise ValueError(f"line {number} has an instance weight, which nothing here would honour; remove it")
        yield number, joined(_filled(number, cells, omitted) if cells[:1] == ["{"] else cells, ",")


def _filled(number: int, tokens: list[str], omitted: list[str]) -> list[str]:
    cells, positions, values = omitted.copy(), tokens[1:-1:2], tokens[2:-1:2]
    sound = all(position.isdecimal() and int(position) < len(cells) for position in positions)
    if tokens[-1] != "}" or len(positions) != len(values) or not sound:
        raise ValueError(f"line {number} is not a sparse row of {len(cells)} attributes; mend it, or else {CUT_SHORT}")
    for position, value in zip(positions, values, strict=True):
        cells[int(position)] = value
    return cells
