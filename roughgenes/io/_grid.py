"""Every cell of a file, as written and as a number."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from statistics import mode
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ._messages import CUT_SHORT
from ._numbers import WORD, convert, kinds_of, parse

MAX_CELLS = 10**9
MAX_LINE = 50 * 10**6
_BATCH_CELLS = 2**18  # converted at a time: enough to hide the cost of a call
_FEW_ROWS = 100  # If more of a column are asked for, all of it is decoded and kept.
_HIDDEN = "\x1f"  # stands for a separator inside a cell


class Grid(ABC):
    """The value and the kind of each cell, each row's line number and width, and the text on demand."""

    separator = ""  # none where the cells came with types

    def __init__(self, lines: list[int], widths: list[int], order: Literal["C", "F"]) -> None:
        self.lines = np.array(lines, int)
        self.widths = np.array(widths, int)
        shape = len(lines), max(widths, default=0)
        check_size(*shape)
        self.numbers = np.empty(shape, order=order)
        self.kinds = np.zeros(shape, np.uint8, order)

    @cached_property
    def rows(self) -> np.ndarray:
        """Those that are not blank."""
        return np.flatnonzero(self.kinds.any(axis=1))

    @abstractmethod
    def column(self, column: int, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def row(self, row: int) -> np.ndarray: ...


class FrameGrid(Grid):
    """A worksheet or a Parquet table."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(list(range(1, len(frame) + 1)), [frame.shape[1]] * len(frame), "F")
        self._frame = frame
        is_numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
        cells = frame.iloc[:, ~is_numeric].to_numpy(object, na_value="")
        is_text = np.frompyfunc(lambda cell: type(cell) not in (int, float), 1, 1)(cells).astype(bool)
        self.numbers[:, ~is_numeric] = np.where(is_text, np.nan, cells)
        for at, (_, column) in enumerate(frame.items()):
            if is_numeric[at]:
                self.numbers[:, at] = column.to_numpy(float, na_value=np.nan)
            self.kinds[:, at] = kinds_of(self.numbers[:, at])
        rows, columns = np.nonzero(is_text)
        where = rows, np.flatnonzero(~is_numeric)[columns]
        self.numbers[where], self.kinds[where] = convert(pa.array(map(str, cells[is_text]), pa.string()))

    def column(self, column: int, rows: np.ndarray) -> np.ndarray:
        return self._text(self._frame.iloc[rows, column])

    def row(self, row: int) -> np.ndarray:
        return self._text(self._frame.iloc[row])

    def _text(self, cells: pd.Series) -> np.ndarray:
        return _cleaned(str(cell).removesuffix(" 00:00:00") for cell in cells.to_numpy(object, na_value=""))


class TextGrid(Grid):
    """Delimited text. Arrow splits and converts batches of lines, and only the file's own bytes are kept."""

    def __init__(self, data: bytes, separator: str | None = None, first_line: int = 1) -> None:
        self.separator = separator or max("\t;, ", key=lambda option: _fit(data, option))
        self._mark = self.separator.encode()
        self._records: list[bytes | memoryview] = []
        self._columns: dict[int, np.ndarray] = {}
        lines = []
        widths = []
        stream = io.BytesIO(data)
        for line in stream:
            if len(line) > MAX_LINE:
                raise ValueError(f"line {first_line} is past the limit of {MAX_LINE // 10**6} MB; convert it to h5ad")
            lines.append(first_line)
            if self._needs_parsing(line):
                line = self._parsed(chain([line], stream), first_line)
                self._records.append(line[:-1])
            else:
                self._records.append(memoryview(data)[stream.tell() - len(line) : stream.tell() - line.endswith(b"\n")])
            widths.append(line.count(self._mark) + 1)
            first_line += line.count(b"\n") if isinstance(self._records[-1], bytes) else 1
        super().__init__(lines, widths, "C")
        step = 1 + _BATCH_CELLS // max(self.kinds.shape[1], 1)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(self._convert, (slice(start, start + step) for start in range(0, len(lines), step))))

    def _needs_parsing(self, line: bytes) -> bool:
        """Whether the line has separators that do not separate: in quotes, or spaces that align it."""
        parts = line[: line.rfind(b'"') + 1].split(b'"') if not line.startswith(b"#") else [b""]
        is_aligned = self.separator == " " and (b"  " in line or line.strip(b" \n") != line.rstrip(b"\n"))
        return is_aligned or len(parts) % 2 == 0 or self._mark in b"".join(parts[1::2])

    def _parsed(self, lines: Iterable[bytes], number: int) -> bytes:
        text = (line.decode().rstrip("\n " if self.separator == " " else "\n") + "\n" for line in lines)
        with suppress(csv.Error):
            cells = next(csv.reader(text, delimiter=self.separator, skipinitialspace=True))
            # A line break in a cell is fine, but a stray quote swallows whole rows.
            if not any(c.count(self.separator) >= len(cells) - 1 or c[-1] == "\n" for c in cells if "\n" in c):
                return (self.separator.join(c.replace(self.separator, _HIDDEN) for c in cells) + "\n").encode()
        raise ValueError(f"line {number} opens a quote that it does not close; remove it, or else {CUT_SHORT}")

    def _split(self, records: list[bytes | memoryview]) -> pa.Array:
        text = self._mark.join(records).replace(b'"', b"").replace(b"\x1a", b"")
        cells = pc.split_pattern(pa.array([text]), self._mark).flatten().view(pa.string())
        return pc.replace_substring(cells, _HIDDEN, self.separator) if _HIDDEN.encode() in text else cells

    def _convert(self, rows: slice) -> None:
        cells = self._split(self._records[rows])
        exists = np.arange(self.kinds.shape[1]) < self.widths[rows, None]
        self.numbers[rows][~exists] = np.nan
        # One word would slow the conversion of all numbers, so columns that end in no number are converted apart.
        is_text = np.zeros(exists.shape[1], bool)
        is_text[exists[-1]] = convert(cells[-exists[-1].sum() :])[1] <= WORD
        text = exists & is_text
        others = exists & ~is_text
        self.numbers[rows][others], self.kinds[rows][others] = convert(cells.filter(others[exists]))
        words = cells.filter(text[exists]).dictionary_encode()
        self.numbers[rows][text], self.kinds[rows][text] = (
            of[words.indices.to_numpy()] for of in convert(words.dictionary)
        )

    def column(self, column: int, rows: np.ndarray) -> np.ndarray:
        def cell(row: int) -> bytes:
            line = bytes(self._records[row])
            n_after = int(self.widths[row]) - column - 1
            if n_after < column:
                return line.rsplit(self._mark, n_after + 1)[-n_after - 1] if n_after >= 0 else b""
            return line.split(self._mark, column + 1)[column]

        if len(rows) <= _FEW_ROWS:
            return self._text(map(cell, rows))
        if column not in self._columns:
            self._columns[column] = self._text(map(cell, range(len(self.lines))))
        return self._columns[column][rows]

    def row(self, row: int) -> np.ndarray:
        return self._text(
            bytes(self._records[row]).split(self._mark) + [b""] * (self.kinds.shape[1] - self.widths[row])
        )

    def _text(self, cells: Iterable[bytes]) -> np.ndarray:
        text = (cell.decode().replace(_HIDDEN, self.separator).strip() for cell in cells)
        return _cleaned(cell[1:-1].replace('""', '"') if cell[:1] == cell[-1:] == '"' else cell for cell in text)


def _cleaned(cells: Iterable[str]) -> np.ndarray:
    return np.array([normalize("NFC", cell.replace("\0", "").strip()) for cell in cells], dtype=object)


def count_true(cells: np.ndarray, axis: int) -> np.ndarray:
    """In the narrowest type that holds the count, which NumPy adds fastest."""
    return cells.view(np.uint8).sum(axis, np.min_scalar_type(cells.shape[axis])).astype(int)


def check_size(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise ValueError(f"has {height:,} x {width:,} cells, past the limit of {MAX_CELLS:,}; convert it to h5ad")


def _has_decimal_commas(line: str) -> bool:
    """Whether tabs or semicolons part the line into cells, of which only numbers have a comma."""
    cells = line.replace("\t", ";").split(";")
    return len(cells) > 1 and all(parse(cell.strip('" '), ",") is not None for cell in cells if "," in cell)


def _fit(data: bytes, separator: str) -> float:
    """How well a separator does: it should give rows of one width, with numbers in them."""
    uncommented = (line for line in io.BytesIO(data) if line.strip() and not line.startswith(b"#"))
    lines = [line[: 2**13].decode(errors="ignore").strip(" \n") for line in islice(uncommented, 100)][-20:]
    if separator == "," and sum(map(_has_decimal_commas, lines)) > len(lines) / 2:
        return 0
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    if (width := mode([len(row) for row in reversed(rows)] or [0])) < 2:
        return 0
    even = np.mean([max(2, width - 1) <= len(row) <= width or len(row) > 100 for row in rows])
    cells = [cell.strip() for row in rows for cell in row[-20:]]
    numeric = np.mean([cell != "" and parse(cell.replace(",", "."), ".") is not None for cell in cells])
    return float(even + numeric) * (0.7 if separator == " " else 1)  # Other tables have spaces in their text.
