"""The body of a table: its numbers, and text where it is needed."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ._messages import CUT_SHORT, log, quoted
from ._numbers import Cells, has_decimal_comma, numbers_and_words
from ._records import Records

MAX_VALUES = 10**9
_BATCH_CHARACTERS = 2**20
_THREADS = 3  # More would wait for the one that reads lines, and each needs its own scratch memory.
_EXACT_IN_FLOAT32 = 2**24

_Batch = list[tuple[int, str]]
_T = TypeVar("_T")


class Sample(NamedTuple):
    """The first rows of a table's body, with the cells that are numbers and those that are words."""

    cells: pa.Array
    numbers: np.ndarray
    words: np.ndarray

    @classmethod
    def of(cls, records: Records, width: int) -> "Sample":
        rows = [(row.cells + [""] * width)[:width] for row in records.sample()]
        if not rows:
            raise ValueError(f"has a header but no values: it was exported empty, or {CUT_SHORT}")
        cells = pa.array(rows, pa.list_(pa.string())).flatten()
        numbers, words = numbers_and_words(cells)
        return cls(cells, numbers.reshape(-1, width), words.reshape(-1, width))


class _Apart(NamedTuple):
    """The few cells that float32 cannot hold."""

    rows: np.ndarray
    columns: np.ndarray
    content: np.ndarray


class _Block(NamedTuple):
    lines: np.ndarray
    text: pa.Array
    words: _Apart
    large: _Apart


def fitted(line: int, cells: list[str], width: int) -> list[str]:
    """A row at the header's width, which only empty cells may exceed."""
    if len(cells) < width:
        raise ValueError(f"line {line} has {len(cells)} of {width} fields; complete it, or else {CUT_SHORT}")
    if any(cell.strip() for cell in cells[width:]):
        raise ValueError(f"line {line} has {len(cells)} fields, not {width}; quote any text that holds the separator")
    return cells[:width]


class Grid:
    """All remaining records, as numbers in the `numeric` columns and as written in the `textual` ones.

    Cells are converted as one flat array per batch of rows, so 20,000 columns cost no more than 20,000 rows.
    """

    def __init__(
        self,
        records: Records,
        header: list[str],
        textual: Collection[int],
        numeric: np.ndarray | None = None,
        sample: Sample | None = None,
    ) -> None:
        self.header, self._records, width = header, records, len(header)
        self._textual = np.array(sorted(textual), dtype=int)
        self.numeric = ~np.isin(np.arange(width), self._textual) if numeric is None else numeric
        sample = sample or Sample.of(records, width)
        numbers = sample.cells.filter((sample.numbers & self.numeric).ravel())
        self._decimal_comma = has_decimal_comma(numbers, records.separator)

        # One growing buffer becomes the matrix, so that the values are never held twice.
        buffer, blocks = bytearray(), []
        for values, block in _in_threads(self._convert, _batches(records, width)):
            buffer += values.data
            blocks.append(block)
        self._values = np.frombuffer(buffer, np.float32).reshape(-1, width)
        self.lines = np.concatenate([block.lines for block in blocks])
        text = [records.cell(cell) for block in blocks for cell in block.text.to_pylist()]
        by_column = np.array(text, dtype=object).reshape(len(self.lines), len(textual)).T
        self.text: dict[int, np.ndarray] = dict(zip(self._textual.tolist(), by_column, strict=True))
        starts = np.cumsum([0, *(len(block.lines) for block in blocks[:-1])])
        self.words = _stacked([block.words for block in blocks], starts)
        self._large = _stacked([block.large for block in blocks], starts)

    def _convert(self, batch: _Batch) -> tuple[np.ndarray, _Block]:
        separator, width = self._records.separator, len(self.header)
        cells = Cells([text for _, text in batch], separator)
        if (cells.widths != width).any():
            batch = [record for record in batch if not self._is_comment(*record)]
            cells = Cells([separator.join(fitted(n, text.split(separator), width)) for n, text in batch], separator)
        values, words = cells.numbers(np.tile(self.numeric, len(batch)), self._decimal_comma)
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        large = np.flatnonzero(np.abs(narrow) >= _EXACT_IN_FLOAT32)
        large = large[narrow[large] != values[large]]
        word_text = [self._records.cell(word) for word in cells.text(words).to_pylist()]
        return narrow, _Block(
            np.array([line for line, _ in batch], dtype=int),
            cells.text(np.add.outer(np.arange(len(batch)) * width, self._textual).ravel()),
            _Apart(words // width, words % width, np.array(word_text, dtype=object)),
            _Apart(large // width, large % width, values[large]),
        )

    def _is_comment(self, line: int, text: str) -> bool:
        comment = text.startswith("#") and text.count(self._records.separator) != len(self.header) - 1
        if comment:
            log.info("Skipped the comment on line %d", line)
        return comment

    def row_has_numbers(self, index: int) -> bool:
        """Whether a row has any number after its first cell."""
        return not np.isnan(self._values[index, 1:]).all()

    def column_has_numbers(self, index: int) -> bool:
        return not np.isnan(self._values[:, index]).all()

    def row_text(self, index: int) -> np.ndarray:
        return self._as_text(self._values[index], 0, index)

    def column_text(self, index: int) -> np.ndarray:
        return self.text[index] if index in self.text else self._as_text(self._values[:, index], 1, index)

    def _as_text(self, values: np.ndarray, axis: int, index: int) -> np.ndarray:
        text = np.array(["" if np.isnan(value) else _spelt(value) for value in values], dtype=object)
        for apart, spell in (self.words, str), (self._large, _spelt):
            here = apart[axis] == index
            text[apart[1 - axis][here]] = [spell(cell) for cell in apart.content[here]]
        return text

    def into_matrix(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The numbers under two masks, as float32 unless that would round counts. This uses up the grid."""
        strays = np.flatnonzero(rows[self.words.rows] & columns[self.words.columns])
        if strays.size:
            raise ValueError(self._stray_word(strays))
        kept, step = np.flatnonzero(rows), 1 + 2**16 // len(columns)
        matrix = self._values.ravel()[: len(kept) * columns.sum()].reshape(len(kept), -1)
        first, last = np.flatnonzero(columns)[[0, -1]]
        side_by_side = columns[first:last].all()  # Then a slice will do, which is several times quicker.
        for start in range(0, len(kept), step):
            part = self._values[kept[start : start + step]]
            matrix[start : start + step] = part[:, first : last + 1] if side_by_side else part.compress(columns, axis=1)

        inside = rows[self._large.rows] & columns[self._large.columns]
        row, column, exact = (part[inside] for part in self._large)
        overflows = (np.abs(exact) > np.finfo(np.float32).max).any()
        if overflows or (exact.size and not any((line % 1 > 0).any() for line in map(np.nan_to_num, matrix))):
            matrix = matrix.astype(np.float64)
            matrix[np.cumsum(rows)[row] - 1, np.cumsum(columns)[column] - 1] = exact
        return matrix

    def _stray_word(self, strays: np.ndarray) -> str:
        row, column, word = (part[strays[0]] for part in self.words)
        name = next((f" (row {quoted(text[row])})" for text in self.text.values()), "")
        more = f", nor are {strays.size - 1} more cells" if strays.size > 1 else ""
        return (
            f"{quoted(word)} on line {self.lines[row]}{name}, column {column + 1} "
            f"({quoted(self.header[column])}) is not a number{more}; write a plain number, or NA if it is missing"
        )


def _spelt(value: np.floating) -> str:
    return np.format_float_positional(value, trim="-")


def _stacked(parts: list[_Apart], starts: np.ndarray) -> _Apart:
    moved = (part._replace(rows=part.rows + start) for part, start in zip(parts, starts, strict=True))
    return _Apart(*map(np.concatenate, zip(*moved, strict=True)))


def _batches(records: Records, width: int) -> Iterator[_Batch]:
    batch: _Batch = []
    size = 0
    for count, record in enumerate(records, 1):
        if count * width > MAX_VALUES:
            raise ValueError(f"holds more than the limit of {MAX_VALUES:,} values; convert it to h5ad")
        batch.append(record)
        size += max(len(record[1]), 7 * width)  # Short cells need as much scratch memory as long ones.
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_threads(convert: Callable[[_Batch], _T], batches: Iterator[_Batch]) -> Iterator[_T]:
    # Freeing one large array teaches glibc to keep the batches' scratch memory, not fault it in anew for each.
    np.empty(30 * 10**6, np.uint8)
    # Executor.map would read the whole file ahead of the workers.
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[_T]] = deque()
        for batch in batches:
            pending.append(pool.submit(convert, batch))
            if len(pending) > 2 * _THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
