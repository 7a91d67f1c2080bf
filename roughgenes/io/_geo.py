"""GEO series matrix files."""

import re
from collections import defaultdict

from anndata import AnnData

from ._annotation import Column
from ._assemble import assemble
from ._grid import Grid, fitted
from ._messages import CUT_SHORT
from ._records import Records, Row
from ._source import Lines

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


def read_geo(lines: Lines) -> AnnData:
    notes = read_geo_samples(lines)
    records = Records.from_text(_table_lines(lines), "\t")
    if len(records.sample()) < 2:
        raise ValueError(
            "is a GEO series matrix with no expression table, as is usual for RNA-seq; "
            "download the series' supplementary counts and pass this file as their labels"
        )
    line, header = records.take()
    while not header[-1]:
        header.pop()
    accessions = list(dict(notes).get("geo_accession", header[1:]))
    if accessions != header[1:] or any(len(cells) != len(accessions) for _, cells in notes):
        raise ValueError(f"the samples on line {line} differ from those described above it; download the file again")
    return assemble(Grid(records, header, [0]), 0, genes_in="rows", about_columns=notes)


def _table_lines(lines: Lines) -> Lines:
    for line in lines:
        if line[1].startswith((_END, f'"{_END}')):
            return
        yield line
    raise ValueError(f"has no {_END} line: {CUT_SHORT}")


def read_geo_samples(lines: Lines) -> list[Column]:
    """Consume the lines above the table: each characteristic under its key, then the other sample fields."""
    rows: list[Row] = []
    for line in lines:
        if line[1].startswith((_BEGIN, f'"{_BEGIN}')):
            break
        if line[1].lstrip('"').startswith("!Sample_"):
            rows.append(Records.from_text(iter([line]), "\t").take())
    else:
        raise ValueError(f"has no {_BEGIN} line: {CUT_SHORT}")
    width = max((at + 1 for row in rows for at, cell in enumerate(row.cells) if cell), default=0)

    characteristics: defaultdict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in range(width - 1)])
    fields = characteristics.copy()
    spelling: dict[str, str] = {}
    for number, cells in rows:
        field = re.sub(r"\.\d+$", "", cells[0].removeprefix("!Sample_"))
        for sample, cell in enumerate(fitted(number, cells, width)[1:]):
            # Samples list their characteristics in any order and number, so one line can hold several keys.
            pair = re.fullmatch(r"(.+?)\s*:(?!//)\s*(.*)", cell) if field.startswith("characteristics") else None
            if pair:
                key = pair[1] + ("_ch2" if field.endswith("ch2") else "")
                characteristics[spelling.setdefault(key.lower(), key)][sample].append(pair[2])
            elif cell:
                fields[field][sample].append(cell)
    found = [*characteristics.items(), *fields.items()]
    return [(name, ["; ".join(dict.fromkeys(values)) for values in samples]) for name, samples in found]
