"""The body of a table: numbers in blocks, and text where it is needed."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._messages import CUT_SHORT, log, quoted
from ._numbers import has_decimal_comma, numbers_and_words, to_numbers
from ._records import Records

MAX_VALUES = 10**9
_BATCH_CHARACTERS = 2**20
_EXACT_IN_FLOAT32 = 2**24

_Batch = list[tuple[int, str]]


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


class _Block(NamedTuple):
    lines: np.ndarray
    values: np.ndarray
    text: pa.Array
    word_positions: np.ndarray
    words: pa.Array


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

        blocks = list(_in_threads(self._convert, _batches(records, width)))
        self._values = [block.values for block in blocks]
        self._starts = np.cumsum([0, *map(len, self._values)])
        self.lines = np.concatenate([block.lines for block in blocks])
        text = [records.cell(cell) for block in blocks for cell in block.text.to_pylist()]
        by_column = np.array(text, dtype=object).reshape(len(self.lines), len(textual)).T
        self.text: dict[int, np.ndarray] = dict(zip(self._textual.tolist(), by_column, strict=True))
        positions = [block.word_positions + start * width for block, start in zip(blocks, self._starts, strict=False)]
        self.word_rows, self.word_columns = np.divmod(np.concatenate(positions), width)
        self._words = pa.chunked_array([block.words for block in blocks], pa.string())

    def _convert(self, batch: _Batch) -> _Block:
        separator, width = self._records.separator, len(self.header)
        rows = pc.split_pattern(pa.array([text for _, text in batch], pa.string()), separator)
        if (pc.list_value_length(rows).to_numpy() != width).any():
            batch = [record for record in batch if not self._is_comment(*record)]
            rows = pa.array([fitted(line, text.split(separator), width) for line, text in batch], rows.type)
        cells = rows.flatten()
        values, word_positions = to_numbers(cells, np.tile(self.numeric, len(batch)), self._decimal_comma)
        if np.fmax.reduce(np.abs(values), initial=0) <= _EXACT_IN_FLOAT32:
            values = values.astype(np.float32)
        text = cells.take(np.add.outer(np.arange(len(batch)) * width, self._textual).ravel())
        lines = np.array([line for line, _ in batch], dtype=int)
        return _Block(lines, values.reshape(-1, width), text, word_positions, cells.take(word_positions))

    def _is_comment(self, line: int, text: str) -> bool:
        comment = text.startswith("#") and text.count(self._records.separator) != len(self.header) - 1
        if comment:
            log.info("Skipped the comment on line %d", line)
        return comment

    def row(self, index: int) -> np.ndarray:
        """The numbers of one row."""
        block = np.searchsorted(self._starts, index, side="right") - 1
        return self._values[block][index - self._starts[block]]

    def column(self, index: int) -> np.ndarray:
        """The numbers of one column."""
        return np.concatenate([values[:, index] for values in self._values])

    def row_text(self, index: int) -> np.ndarray:
        return self._as_text(self.row(index), self.word_rows == index, self.word_columns)

    def column_text(self, index: int) -> np.ndarray:
        if index in self.text:
            return self.text[index]
        return self._as_text(self.column(index), self.word_columns == index, self.word_rows)

    def _as_text(self, values: np.ndarray, is_word: np.ndarray, positions: np.ndarray) -> np.ndarray:
        text = np.array(["" if np.isnan(value) else str(value).removesuffix(".0") for value in values], dtype=object)
        text[positions[is_word]] = [self._records.cell(word) for word in self._words.filter(is_word).to_pylist()]
        return text

    def matrix(self, rows: np.ndarray, columns: np.ndarray, *, transpose: bool) -> np.ndarray:
        """The numbers under two masks, as float32 unless that would round counts."""
        strays = np.flatnonzero(rows[self.word_rows] & columns[self.word_columns])
        if strays.size:
            raise ValueError(self._stray_word(strays))

        def parts() -> Iterator[np.ndarray]:
            for values, start in zip(self._values, self._starts, strict=False):
                yield values.compress(rows[start : start + len(values)], axis=0).compress(columns, axis=1)

        wide = any(values.dtype == np.float64 for values in self._values) and _needs_float64(parts())
        shape = int(rows.sum()), int(columns.sum())
        matrix = np.empty(shape[::-1] if transpose else shape, np.float64 if wide else np.float32)
        as_in_file, start = matrix.T if transpose else matrix, 0
        for part in parts():
            as_in_file[start : start + len(part)] = part
            start += len(part)
        return matrix

    def _stray_word(self, strays: np.ndarray) -> str:
        row, column, word = self.word_rows[strays[0]], self.word_columns[strays[0]], self._words[strays[0]].as_py()
        name = next((f" (row {quoted(text[row])})" for text in self.text.values()), "")
        more = f", nor are {strays.size - 1} more cells" if strays.size > 1 else ""
        return (
            f"{quoted(self._records.cell(word))} on line {self.lines[row]}{name}, column {column + 1} "
            f"({quoted(self.header[column])}) is not a number{more}; write a plain number, or NA if it is missing"
        )


def _needs_float64(parts: Iterable[np.ndarray]) -> bool:
    largest, whole = 0.0, True
    for part in parts:
        finite = part[np.isfinite(part)]
        largest = max(largest, float(np.abs(finite).max(initial=0)))
        whole = whole and bool((finite == np.rint(finite)).all())
    return largest > (_EXACT_IN_FLOAT32 if whole else float(np.finfo(np.float32).max))


def _batches(records: Records, width: int) -> Iterator[_Batch]:
    batch: _Batch = []
    size = 0
    for count, record in enumerate(records, 1):
        if count * width > MAX_VALUES:
            raise ValueError(f"holds more than the limit of {MAX_VALUES:,} values; convert it to h5ad")
        batch.append(record)
        size += len(record[1])
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_threads(convert: Callable[[_Batch], _Block], batches: Iterator[_Batch]) -> Iterator[_Block]:
    # Executor.map would read the whole file ahead of the workers.
    threads = min(4, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[_Block]] = deque()
        for batch in batches:
            pending.append(pool.submit(convert, batch))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
