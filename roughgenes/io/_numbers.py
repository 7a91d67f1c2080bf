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
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


def is_number(cell: str) -> bool:
    return _EITHER_MARK.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    return cell.lower() in _MISSING_NUMBER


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
    if len(marked) and (comma or separator == ";") and _matching(marked, _GROUPED).all():
        plain = numbers.filter(~commas & ~points)
        if _matching(plain, "-?[1-9][0-9]{0,2}").any() and not _matching(plain, "-?[0-9]{4,}").any():
            raise ValueError(
                f"values such as {marked[0].as_py()!r} may be decimals or thousands; "
                "save the table with commas between cells, decimal points and no thousands separators"
            )
    if comma:
        log.info("Reading commas as decimal marks")
    return comma


def to_numbers(cells: pa.Array, wanted: np.ndarray, decimal_comma: bool) -> tuple[np.ndarray, np.ndarray]:
    """The value of each wanted cell, NaN elsewhere, and the positions of those that are neither number nor gap."""
    _, offsets, data = cells.buffers()
    if decimal_comma:
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1)
    # Nearly all cells that end in a digit convert as they are; only the others need trimming and matching.
    last = np.frombuffer(data, np.uint8).take(bounds[1:] - 1, mode="clip") if data.size else np.uint8(0)
    plain = wanted & (last >= ord("0")) & (last <= ord("9")) & (bounds[1:] > bounds[:-1])
    validity = pa.py_buffer(np.packbits(plain, bitorder="little"))
    try:
        converted = pa.StringArray.from_buffers(len(cells), offsets, data, validity).cast(pa.float64())
        values = np.where(plain, np.frombuffer(converted.buffers()[1], np.float64, len(cells)), np.nan)
    except pa.ArrowInvalid:
        plain[:] = False
        values = np.full(len(cells), np.nan)
    others = np.flatnonzero(wanted & ~plain)
    if not others.size:
        return values, others
    trimmed = pc.utf8_trim_whitespace(pa.StringArray.from_buffers(len(cells), offsets, data).take(others))
    trimmed = pc.replace_substring(trimmed, "\N{MINUS SIGN}", "-")
    numbers = _matching(trimmed, _NUMBER)
    values[others[numbers]] = trimmed.filter(numbers).cast(pa.float64()).to_numpy()
    others = others[~numbers]
    return values, others[~_gaps(pc.utf8_trim_whitespace(cells.take(others)))]
