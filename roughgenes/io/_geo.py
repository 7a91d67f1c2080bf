"""GEO series matrix files."""

import re
from collections import defaultdict

import numpy as np
from anndata import AnnData

from .._core.options import option
from ._annotation import Column
from ._grid import TextGrid
from ._messages import CUT_SHORT
from ._table import Options, Table


def _line_of(data: bytes, mark: str) -> int:
    if (position := data.find(f"!series_matrix_table_{mark}".encode())) < 0:
        raise ValueError(f"has no !series_matrix_table_{mark} line: {CUT_SHORT}")
    return data.rfind(b"\n", 0, position) + 1


def read_geo(data: bytes, options: Options) -> AnnData:
    notes = read_geo_samples(data)
    start = data.find(b"\n", _line_of(data, "begin")) + 1
    grid = TextGrid(data[start : _line_of(data, "end")], "\t", first_line=data.count(b"\n", 0, start) + 1)
    if len(grid.rows) < 2:
        raise ValueError(
            "is a GEO series matrix with no expression table, as is usual for RNA-seq; "
            f"download the series' supplementary counts and pass this file as their {option('labels')}"
        )
    names = grid.row(grid.rows[0])
    table = Table(grid, names[: 1 + np.flatnonzero(names)[-1]], grid.rows[1:])
    samples = list(table.names[1:])
    if list(dict(notes).get("geo_accession", samples)) != samples or any(len(c) != len(samples) for _, c in notes):
        raise ValueError(f"the samples on line {grid.lines[0]} differ from those described above; download it again")
    return table.to_anndata(table.text(0), np.arange(len(samples)) + 1, [], notes, options)


def read_geo_samples(data: bytes) -> list[Column]:
    """Each characteristic under its key, then the other sample fields."""
    lines = re.findall(r'(?m)^"?!Sample_.*\S', data[: _line_of(data, "begin")].decode())
    rows = [[cell.strip().removeprefix('"').removesuffix('"').strip() for cell in line.split("\t")] for line in lines]
    n_samples = max(map(len, rows), default=1) - 1
    characteristics: defaultdict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in range(n_samples)])
    fields = characteristics.copy()
    spelling: dict[str, str] = {}
    for title, *cells in rows:
        field = re.sub(r"\.\d+$", "", title.removeprefix("!Sample_"))
        for sample, cell in enumerate(cells):
            # Samples list their characteristics in any order and number, so one line can hold several keys.
            pair = re.fullmatch(r"(.+?)\s*:(?!//)\s*(.*)", cell) if field.startswith("characteristics") else None
            if pair:
                key = pair[1] + ("_ch2" if field.endswith("ch2") else "")
                characteristics[spelling.setdefault(key.lower(), key)][sample].append(pair[2])
            elif cell:
                fields[field][sample].append(cell)
    found = [*characteristics.items(), *fields.items()]
    return [(name, ["; ".join(dict.fromkeys(values)) for values in samples]) for name, samples in found]
