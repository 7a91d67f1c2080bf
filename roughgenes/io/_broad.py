"""The Broad Institute's formats: GCT and RES matrices, and CLS labels."""

import re

from anndata import AnnData

from ._annotation import Column
from ._assemble import assemble
from ._grid import Grid, fitted
from ._messages import CUT_SHORT, listed, log
from ._numbers import is_number
from ._records import Records, Row
from ._source import Lines


def read_gct(lines: Lines) -> AnnData:
    records = Records.from_text(lines)
    version = records.take().cells[0]
    sizes = _sizes(records.take("sizes"), 2 if version.startswith("#1.2") else 4)
    n_genes, n_samples, n_gene_notes, n_sample_notes = [*sizes, 1, 0][:4]
    line, header = records.take("header")
    while not header[-1]:
        header.pop()
    first_sample = 1 + n_gene_notes
    if len(header) != first_sample + n_samples:
        raise ValueError(
            f"declares {n_samples} samples but line {line} names {len(header) - first_sample}; "
            "correct the sizes on the second line, or restore the missing columns"
        )
    notes: list[Column] = []
    for _ in range(n_sample_notes):
        line, cells = records.take("sample annotation")
        # The Connectivity Map writes -666 for missing annotation.
        notes.append((cells[0], [cell * (cell != "-666") for cell in fitted(line, cells, len(header))[first_sample:]]))
    grid = Grid(records, header, range(first_sample))
    _check_length(grid, n_genes)
    return assemble(grid, 0, genes_in="rows", about_columns=notes)


def read_res(lines: Lines) -> AnnData:
    records = Records.from_text(lines)
    samples = records.take().cells[2::2]
    while samples and not samples[-1]:
        samples.pop()
    row, notes = records.take("gene count"), []
    if not row.cells[0].isdigit():
        # Writers differ in how far they indent the descriptions.
        descriptions = [cell for cell in row.cells[1:] if cell]
        if len(descriptions) == len(samples):
            notes = [("description", descriptions)]
        else:
            log.info("Skipped line %d: it does not have one description for each sample", row.line)
        row = records.take("gene count")
    (n_genes,) = _sizes(row, 1)
    header = ["Description", "Accession", *(name for sample in samples for name in (sample, "call"))]
    grid = Grid(records, header, [0, 1, *range(3, len(header), 2)])
    _check_length(grid, n_genes)
    return assemble(grid, 1, genes_in="rows", about_columns=notes)


def _sizes(row: Row, count: int) -> list[int]:
    sizes = " ".join(row.cells).split()
    if len(sizes) < count or not all(map(str.isdecimal, sizes)):
        raise ValueError(f"line {row.line} should give the table's size as {count} whole number(s); correct it")
    return [int(size) for size in sizes[:count]]


def _check_length(grid: Grid, n_genes: int) -> None:
    if len(grid.lines) < n_genes:
        raise ValueError(f"declares {n_genes} genes but has {len(grid.lines)}; correct the count, or else {CUT_SHORT}")
    if len(grid.lines) > n_genes:
        log.info("Read all %d genes, though the file declares %d", len(grid.lines), n_genes)


def read_cls(lines: Lines) -> list[Column]:
    """The labels in the order of the samples; a numeric CLS gives a column for each profile."""
    rows = [Row(number, [text.strip()]) for number, text in lines if text.strip()]
    if rows[0].cells[0].lower() == "#numeric":
        text = "\n" + "\n".join(row.cells[0] for row in rows[1:])
        profiles = [part.partition("\n") for part in text.split("\n#")[1:]]
        if len({len(values.split()) for _, _, values in profiles}) != 1:
            raise ValueError("needs a '#name' line and one value per sample for each profile; complete it")
        return [(name.strip(), values.split()) for name, _, values in profiles]

    n_samples, n_classes = _sizes(rows[0], 2)
    rest = [row.cells[0] for row in rows[1:]]
    names = _fields(rest.pop(0)[1:], n_classes) if rest and rest[0].startswith("#") else []
    labels = _fields("\t".join(rest), n_samples)
    if len(labels) != n_samples:
        raise ValueError(f"declares {n_samples} samples but has {len(labels)} labels; correct it, or else {CUT_SHORT}")
    class_of = _class_names(list(dict.fromkeys(labels)), names)
    return [("label", [class_of[label] for label in labels])]


def _fields(text: str, expected: int) -> list[str]:
    by_tab = re.split(r"\s*\t\s*", text.strip())  # Names can hold spaces if tabs separate them.
    return [field.strip('"') for field in (by_tab if len(by_tab) == expected else text.split())]


def _class_names(used: list[str], names: list[str]) -> dict[str, str]:
    """Map the labels, given in order of appearance, to the names on the second line."""
    if not names or {label.lower() for label in used} <= {name.lower() for name in names}:
        return {label: label for label in used}
    for first in 0, 1:
        by_number = {str(first + at): name for at, name in enumerate(names)}
        if set(used) <= by_number.keys():
            if used != sorted(used, key=int):
                log.warning(
                    "The CLS numbers do not appear in order: reading %d as %r, like GenePattern; "
                    "GSEA would give that name to the first sample instead",
                    first,
                    names[0],
                )
            return by_number
    if len(used) != len(names) or (all(map(is_number, used)) and used != sorted(used, key=float)):
        raise ValueError(f"its labels {listed(used)} do not fit its classes {listed(names)}; label samples by name")
    if not all(map(is_number, used)) and set(used) & set(names):
        return {label: label for label in used}
    log.info("Reading the CLS labels %s as %s, by order of appearance", listed(used), listed(names))
    return dict(zip(used, names, strict=True))
