"""Excel workbooks: the choice of sheet, and its rows as records."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ._messages import CUT_SHORT, listed, log
from ._numbers import is_number
from ._records import Records, joined

MAX_XML_BYTES = 2 * 10**9
MAX_CELLS = 10**8

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^>/]*>')


def matrix_sheet(path: Path, sheet: str | int | None) -> Records:
    """The sheet asked for, or the only one that is mostly numbers."""
    with _workbook(path) as book:
        names = book.sheet_names
        if sheet is not None:
            # The command line gives positions as text.
            position = str(sheet).isdecimal() and sheet not in names and int(sheet) < len(names)
            if not position and sheet not in names:
                raise ValueError(f"has no sheet {sheet!r}; choose one of {listed(names, 20)}")
            return _records(_sheet(book, names[int(sheet)] if position else str(sheet)))
        filled = _filled_sheets(book)
        numeric = filled if len(filled) == 1 else list(filter(_is_mostly_numbers, filled))
        if len(numeric) != 1:
            raise ValueError(f"has several sheets that could be the matrix; set sheet to one of {listed(names, 20)}")
        if len(names) > 1:
            log.info("Reading the sheet %r; sheet overrides this", numeric[0].name)
        return _records(numeric[0])


def label_sheets(path: Path, holds_matrix: bool) -> list[Records]:
    """The sheets that could hold labels: all, or all but the largest if that is the matrix."""
    with _workbook(path) as book:
        filled = sorted(_filled_sheets(book), key=lambda sheet: sheet.height * sheet.width)
        return [_records(sheet) for sheet in (filled[:-1] if holds_matrix else filled)]


def as_shown(genes: pd.Index) -> pd.Index:
    """Give genes that Excel turned into dates the name it shows for them, such as 1-Mar."""
    shown = genes.str.replace(
        r"^\d{4}-(0[1-9]|1[0-2])-(\d\d)$",
        lambda date: f"{int(date[2])}-{_MONTHS.split()[int(date[1]) - 1]}",
        regex=True,
    )
    if (dates := shown != genes).any():
        log.warning("Excel has turned gene names into dates, kept as it shows them: %s", listed(shown[dates]))
    return shown


@contextmanager
def _workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            yield book
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"is not a readable workbook; if it is a zip archive, unpack it, or else {CUT_SHORT}"
        ) from error


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_XML_BYTES:
            raise ValueError(f"expands past the limit of {MAX_XML_BYTES // 10**9} GB; save the sheet as CSV")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as stream:
                    _check_span(stream)


def _check_span(sheet: IO[bytes]) -> None:
    # The parser allocates the whole rectangle around the cells, and a sheet's declared size can be wrong.
    width = 0
    for block in iter(partial(sheet.read, 2**22), b""):
        if cells := _FILLED_CELL.findall(block):
            letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
            width = max(width, sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))))
            if width * int(cells[-1][1]) > MAX_CELLS:
                raise ValueError(f"a sheet spans more than the limit of {MAX_CELLS:,} cells; save the table as CSV")


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _filled_sheets(book: CalamineWorkbook) -> list[CalamineSheet]:
    visible = (_sheet(book, sheet.name) for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
    filled = [sheet for sheet in visible if sheet.height]
    if not filled:
        raise ValueError("has only empty or hidden sheets; export it again, or name a hidden one with sheet")
    return filled


def _is_mostly_numbers(sheet: CalamineSheet) -> bool:
    rows = [[_text(cell) for cell in row if cell != ""] for row in islice(sheet.iter_rows(), 100)]
    cells = [cell for row in list(filter(None, rows))[1:] for cell in row]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _records(sheet: CalamineSheet) -> Records:
    rows = enumerate(sheet.iter_rows() if sheet.height else (), 1)
    return Records(((number, joined(map(_text, row), "\t")) for number, row in rows), "\t")
