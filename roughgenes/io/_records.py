"""From lines of text to rows of cells."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

from ._messages import CUT_SHORT
from ._numbers import HIDDEN_SEPARATOR, is_number
from ._source import Lines

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 10, 250_000
_LINES_TO_TELL_SEPARATOR = 200
_LONGEST_PREAMBLE = 10_000


class Row(NamedTuple):
    line: int
    cells: list[str]


def joined(cells: Iterable[str], separator: str) -> str:
    return separator.join(cell.replace(separator, HIDDEN_SEPARATOR) for cell in cells)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The number of cells in most rows, with titles at the top and a broken last row outvoted."""
    widths = [len(row) for row in rows]
    return Counter(widths[len(widths) // 2 : -1] + widths[-1:]).most_common(1)[0][0]


class Records:
    """A table's non-empty rows as unquoted text, with a look ahead at the first ones as cells."""

    def __init__(self, lines: Lines, separator: str) -> None:
        self.separator = separator
        self._rest = (record for record in lines if record[1].strip(separator + " \t\xa0\x1a"))
        self._ahead: deque[tuple[int, str]] = deque()

    @classmethod
    def from_text(cls, lines: Lines, separator: str | None = None) -> "Records":
        first, telling, size = [], [], 0
        for line in lines:
            first.append(line)
            if line[1].strip() and not line[1].startswith("#"):
                telling.append(line[1])
                size += len(line[1])
            if _enough(len(telling), size) or len(telling) > _LINES_TO_TELL_SEPARATOR or len(first) > _LONGEST_PREAMBLE:
                break
        separator = separator or max("\t;, ", key=lambda option: _fit(telling, option))
        return cls(_unquoted(chain(first, lines), separator), separator)

    def __iter__(self) -> Lines:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._rest

    def cell(self, text: str) -> str:
        return normalize("NFC", text.replace(HIDDEN_SEPARATOR, self.separator).replace("\0", "").strip())

    def _row(self, line: int, text: str) -> Row:
        plain = text.isascii() and "\0" not in text and HIDDEN_SEPARATOR not in text
        return Row(line, list(map(str.strip if plain else self.cell, text.split(self.separator))))

    def sample(self) -> list[Row]:
        """Enough of the coming rows to tell the layout by; they stay to be read."""
        size = sum(len(text) for _, text in self._ahead)
        while not _enough(len(self._ahead), size) and (record := next(self._rest, None)):
            self._ahead.append(record)
            size += len(record[1])
        return [self._row(*record) for record in self._ahead]

    def take(self, what: str = "row") -> Row:
        record = self._ahead.popleft() if self._ahead else next(self._rest, None)
        if record is None:
            raise ValueError(f"ends before its {what}: {CUT_SHORT}")
        return self._row(*record)

    def put_back(self, rows: list[Row]) -> None:
        self._ahead.extendleft((line, joined(cells, self.separator)) for line, cells in reversed(rows))


def _enough(rows: int, characters: int) -> bool:
    return rows >= _SAMPLE_ROWS and characters >= _SAMPLE_CHARACTERS


def _fit(lines: list[str], separator: str) -> float:
    """How well a separator does: it should give rows of one width, with numbers in them."""
    try:
        rows = [next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)) for line in lines]
    except csv.Error:  # A whole wide row taken for one cell.
        return 0
    if not rows or (width := usual_width(rows)) < 2:
        return 0
    cells = [cell.strip() for row in rows for cell in row[-20:]]
    even = sum(len(row) >= max(2, width - 1) and len(row) <= width for row in rows) / len(rows)
    # A space is the last resort, since other tables have spaces in their text.
    return (even + sum(map(is_number, cells)) / len(cells)) * (0.7 if separator == " " else 1)


def _unquoted(lines: Iterator[tuple[int, str]], separator: str) -> Lines:
    for number, text in lines:
        if separator == " ":
            text = text.strip()
        # Usually only the ids are quoted, and the long run of numbers after them needs no parsing.
        quotes_end = text.rfind('"') + 1
        cut = text.find(separator, quotes_end) if quotes_end else 0
        start, rest = (text, "") if cut < 0 else (text[:cut], text[cut:])
        if start:
            try:
                cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error:
                cells, rest = _cells_across_lines(number, text, lines, separator), ""
            start = joined(cells, separator)
        while separator == " " and "  " in rest:
            rest = rest.replace("  ", " ")
        yield number, start + rest


def _cells_across_lines(number: int, text: str, lines: Lines, separator: str) -> list[str]:
    if text.startswith(("#", "!")):
        return [cell.strip('"') for cell in text.split(separator)]
    unclosed = ValueError(f"line {number} opens a quote that it does not close; remove it, or else {CUT_SHORT}")
    following = (f"{line}\n" for _, line in chain([(number, text)], lines))
    try:
        cells = next(csv.reader(following, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise unclosed from None
    # A line break in a cell is fine, but a stray quote would swallow whole rows.
    if cells[-1].endswith("\n") or any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells):
        raise unclosed
    return cells
