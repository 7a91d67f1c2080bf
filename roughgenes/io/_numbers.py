"""From cells of text to numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._messages import log

MISSING = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>", "?"})
_MISSING_NUMBER = MISSING | {"none", "-", "--", "---", ".", "-nan"}

_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?|INF)"
_EITHER_MARK = re.compile(_NUMBER.replace(r"\.", "[.,]"))
# Also 1,234.5, (5), <0.1 or 5%: a column of these is a faulty column of values, not annotation.
_MEANT_AS_NUMBER = r"[<>~(+\-\x{2212}]* ?\p{Nd}[\p{Nd}.,'\p{Zs}]*[)%*\-]?"
_GROUPED = r"-?[1-9][0-9]{0,2}[.,][0-9]{3}"

# Stands for a separator inside a cell, so that a row can be cut at every separator it holds.
HIDDEN_SEPARATOR = "\x1f"


def is_number(cell: str) -> bool:
    return _EITHER_MARK.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    return cell.lower() in _MISSING_NUMBER


def counts_up(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2... or 1, 2, 3..."""
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def _gaps(cells: pa.Array) -> np.ndarray:
    return pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING_NUMBER)).to_numpy(zero_copy_only=False)


def numbers_and_words(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Which trimmed cells are meant as numbers and which are words; the rest are gaps."""
    numbers = _matching(cells, f"{_EITHER_MARK.pattern}|{_MEANT_AS_NUMBER}")
    return numbers, ~numbers & ~_gaps(cells)


def has_decimal_comma(numbers: pa.Array, separator: str) -> bool:
    """Tell the decimal mark from a sample of numbers, refusing a mark that may as well group thousands."""
    commas, points = (pc.match_substring(numbers, mark).to_numpy(zero_copy_only=False) for mark in ",.")
    comma = bool(commas.sum() > points.sum())
    marked = numbers.filter(commas if comma else points)
    whole = numbers.filter(~commas & ~points)
    small = _matching(whole, "-?[1-9][0-9]{0,2}").sum()
    if len(marked) and small and _matching(marked, _GROUPED).all() and not _matching(whole, "-?[0-9]{4,}").any():
        doubt = f"values such as {marked[0].as_py()!r} may be decimals or thousands"
        # Points group thousands only where the comma is the decimal mark, and there it does not separate cells.
        if comma or separator == ";" or (separator != "," and 8 <= len(marked) <= 4 * small):
            raise ValueError(
                f"{doubt}; save the table with commas between cells, decimal points and no thousands separators"
            )
        if len(marked) >= 8:
            log.warning("Reading points as decimal marks, though %s", doubt)
    if comma:
        log.info("Reading commas as decimal marks")
    return comma


class Cells:
    """The cells of some rows, end to end.

    Arrow sees the rows' own bytes as strings, a cell and a separator in turn. Skipping the separators as nulls
    is a third quicker than cutting them out.
    """

    def __init__(self, rows: list[str], separator: str) -> None:
        self._comma = HIDDEN_SEPARATOR.encode() if separator == "," else b","
        encoded = [row.encode() for row in rows]
        self._data = separator.encode().join([*encoded, b""])
        ends = np.flatnonzero(np.frombuffer(self._data, np.uint8) == ord(separator))
        self.widths = np.diff(np.searchsorted(ends, np.cumsum([len(row) + 1 for row in encoded])), prepend=0)
        self._offsets = np.zeros(2 * len(ends) + 1, np.int32)
        self._offsets[1::2] = ends
        np.add(self._offsets[1::2], 1, out=self._offsets[2::2])
        ends -= 1
        self._ends_in_digit = np.frombuffer(self._data, np.uint8).take(ends) - np.uint8(ord("0")) < 10

    def _strings(self, data: bytes, valid: np.ndarray | None = None) -> pa.Array:
        bits = None if valid is None else pa.py_buffer(np.packbits(valid.astype("<u2").view("u1"), bitorder="little"))
        return pa.StringArray.from_buffers(
            len(self._offsets) - 1, pa.py_buffer(self._offsets), pa.py_buffer(data), bits
        )

    def text(self, positions: np.ndarray) -> pa.Array:
        return self._strings(self._data).take(2 * positions)

    def numbers(self, wanted: np.ndarray, decimal_comma: bool) -> tuple[np.ndarray, np.ndarray]:
        """The value of each wanted cell, NaN elsewhere, and the positions of those neither number nor gap."""
        data = self._data.translate(bytes.maketrans(b"." + self._comma, b",.")) if decimal_comma else self._data
        # Nearly all cells that end in a digit convert as they are; only the others need trimming and matching.
        plain = wanted & self._ends_in_digit
        try:
            converted = self._strings(data, plain).cast(pa.float64())
            values = np.frombuffer(converted.buffers()[1], np.float64, len(converted))[::2]
        except pa.ArrowInvalid:
            plain[:], values = False, np.empty(len(plain))
        values[~plain] = np.nan
        others = np.flatnonzero(wanted & ~plain)
        if not others.size:
            return values, others
        others = others[~_gaps(pc.utf8_trim_whitespace(self.text(others)))]
        trimmed = pc.utf8_trim_whitespace(self._strings(data).take(2 * others))
        trimmed = pc.replace_substring(trimmed, "\N{MINUS SIGN}", "-")
        numbers = _matching(trimmed, _NUMBER)
        values[others[numbers]] = trimmed.filter(numbers).cast(pa.float64()).to_numpy()
        return values, others[~numbers]
