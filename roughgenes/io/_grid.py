"""Every cell of a file, as written and as a number."""

import csv
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, zip_longest
from statistics import mode
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ._messages import CUT_SHORT
from ._numbers import POINT, convert, parse

MAX_CELLS = 10**9
MAX_LINE = 50 * 10**6
_HEAD_ROWS = 3  # The head, which may be ragged, ends with so many rows of one width,
_HEAD_BYTES = 2**16  # and not before so many bytes.
_BATCH_CELLS = 2**17  # converted at a time: enough to hide the cost of a call, few enough to stay in the cache
_BLOCK_BYTES = 2**24  # Arrow makes an array for each column of each block, which is slow in wide tables.


class Grid:
    """Rows of Python objects, and below them Arrow's columns; `numbers` and `kinds` cover both.

    `rows` are those that are not blank. `separator` is empty where the cells came with types, as in a workbook.
    """

    def __init__(self, head: np.ndarray, body: list[pa.ChunkedArray], separator: str = "") -> None:
        self._head = head
        self._body = body
        self.separator = separator
        shape = len(head) + len(body[0] if body else ()), head.shape[1]
        self.lines = np.arange(shape[0]) + 1
        self.widths = np.full(*shape)
        self.numbers = np.empty(shape, order="F")
        self.numbers[:, len(body) :] = np.nan
        self.kinds = np.zeros(shape, np.uint8, order="F")  # BLANK
        numbers = self.numbers[: len(head)]
        kinds = self.kinds[: len(head)]
        typed = np.frompyfunc(lambda cell: type(cell) in (int, float), 1, 1)(head).astype(bool)
        numbers[typed], kinds[typed] = head[typed], POINT
        numbers[~typed], kinds[~typed] = convert(pa.array(map(str, head[~typed]), pa.string()))
        step = 1 + _BATCH_CELLS // max(shape[0], 1) if separator else 1
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(self._convert, (slice(at, min(at + step, len(body))) for at in range(0, len(body), step))))
        self.rows = np.flatnonzero(self.kinds.any(axis=1))

    def _convert(self, columns: slice) -> None:
        values, kinds = convert(pa.concat_arrays([chunk for column in self._body[columns] for chunk in column.chunks]))
        self.numbers[len(self._head) :, columns] = values.reshape(columns.stop - columns.start, -1).T
        self.kinds[len(self._head) :, columns] = kinds.reshape(columns.stop - columns.start, -1).T

    def column(self, column: int, rows: np.ndarray) -> np.ndarray:
        """The text of some cells of a column, for rows in ascending order."""
        below = rows[rows >= len(self._head)] - len(self._head)
        cells = self._body[column].take(below).to_pylist() if column < len(self._body) else [""] * len(below)
        return _cleaned([*self._head[rows[rows < len(self._head)], column], *cells])

    def row(self, row: int) -> np.ndarray:
        below = row - len(self._head)
        cells = list(self._head[row]) if below < 0 else [column[below].as_py() for column in self._body]
        return _cleaned(cells + [""] * (self.kinds.shape[1] - len(cells)))


def _cleaned(cells: list[object]) -> np.ndarray:
    text = ("" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in cells)
    return np.array([normalize("NFC", cell.replace("\0", "").strip()) for cell in text], dtype=object)


def check_size(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise ValueError(f"has {height:,} x {width:,} cells, past the limit of {MAX_CELLS:,}; convert it to h5ad")


def from_text(data: bytes, separator: str | None = None, first_line: int = 1) -> Grid:
    """Arrow parses all below the first rows. If that part is ragged too, Python's slower parser goes on."""
    stream = io.BytesIO(data)
    separator = separator or max("\t;, ", key=lambda option: _fit(data, option))
    n_lines = data.count(b"\n") + (not data.endswith(b"\n"))
    head, lines, body = [], [], []
    is_tried = f'{separator} "'.encode() in data[:_HEAD_BYTES]  # Arrow would keep quotes that follow a space.
    for line, cells in _records(stream, separator, first_line):
        check_size(n_lines, len(cells))
        head.append(cells or [""])
        lines.append(line)
        is_even = [len(row) for row in head[-_HEAD_ROWS:] if row[0][:1] != "#"] == [len(cells)] * _HEAD_ROWS
        if is_even and not is_tried and _HEAD_BYTES <= stream.tell() < len(data):
            is_tried = True
            n_left = n_lines - data.count(b"\n", 0, stream.tell())
            if body := _rectangle(pa.py_buffer(data)[stream.tell() :], separator, n_left, len(cells)):
                lines += range(first_line + n_lines - n_left, first_line + n_lines)
                break
    grid = Grid(np.array(list(zip_longest(*head, fillvalue="")), object, ndmin=2).T, body, separator)
    grid.lines = np.array(lines)
    grid.widths = np.array([len(row) for row in head + head[-1:] * (len(lines) - len(head))])
    return grid


def _rectangle(text: pa.Buffer, separator: str, height: int, width: int) -> list[pa.ChunkedArray]:
    """Columns of strings, if each line is a row of that width."""
    names = [str(at) for at in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return table.columns if table.num_rows == height else []
    return []


def _records(stream: io.BytesIO, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells."""

    def lines() -> Iterator[str]:
        while line := stream.readline(MAX_LINE).decode():
            if len(line) == MAX_LINE:
                raise ValueError(f"line {number} is past the limit of {MAX_LINE // 10**6} MB; convert it to h5ad")
            line = line.replace('"', "") if line.startswith("#") else line
            yield line.rstrip("\n\x1a " if separator == " " else "\n\x1a") + "\n"

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    number = first_line
    with suppress(csv.Error):
        for cells in reader:
            # A line break in a cell is fine, but a stray quote swallows whole rows.
            if any(cell.count(separator) >= len(cells) - 1 or cell[-1] == "\n" for cell in cells if "\n" in cell):
                break
            yield number, cells
            number = first_line + reader.line_num
        else:
            return
    raise ValueError(f"line {number} opens a quote that it does not close; remove it, or else {CUT_SHORT}")


def _fit(data: bytes, separator: str) -> float:
    """How well a separator does: it should give rows of one width, with numbers in them."""
    uncommented = (line for line in io.BytesIO(data) if line.strip() and not line.startswith(b"#"))
    lines = [line[: 2**13].decode(errors="ignore").strip(" \n") for line in islice(uncommented, 100)][-20:]
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    if (width := mode([len(row) for row in reversed(rows)] or [0])) < 2:
        return 0
    even = np.mean([max(2, width - 1) <= len(row) <= width or len(row) > 100 for row in rows])
    cells = [cell.strip() for row in rows for cell in row[-20:]]
    numeric = np.mean([cell != "" and parse(cell.replace(",", "."), ".") is not None for cell in cells])
    return float(even + numeric) * (0.7 if separator == " " else 1)  # Other tables have spaces in their text.
