"""Finding the header of a plain table among titles, comments and rows of annotation."""

from itertools import pairwise
from statistics import median

from . import _names
from ._messages import log, quoted
from ._numbers import counts_up, is_gap, is_number
from ._records import Records, Row, usual_width


def take_header(records: Records, groupby: str | None = None, *, of_matrix: bool = True) -> list[str]:
    """Consume the records up to the header, and return one name for each column of the body."""
    rows = records.sample()
    body = [row.cells for row in rows if not _is_comment(row)]
    if not body:
        raise ValueError("holds no table; check that the export or download finished")
    width = usual_width(body)
    position = _header_position(rows, width)
    names, short = rows[position].cells, len(rows[position].cells) == width - 1
    if not short and _looks_like_data(names, groupby):
        if position and _is_comment(above := rows[position - 1]) and width - 1 <= len(above.cells) <= width + 1:
            position -= 1
        elif of_matrix:
            raise ValueError(
                f"line {rows[position].line} holds values, not names; add a header row, "
                "or if this is the header, call its first column 'id'"
            )
    *preamble, header = (records.take() for _ in range(position + 1))
    # Class names above the sample names are annotation, like those below them.
    kept = [row for row in preamble if of_matrix and len(row.cells) == width > 2 and all(row.cells[1:])]
    kept = [row for row in kept if not _is_comment(row)]
    records.put_back(kept)
    if len(preamble) > len(kept):
        log.info("Skipped the text above line %d, from %s", header.line, quoted(preamble[0].cells[0]))

    names = [header.cells[0].lstrip("# "), *header.cells[1:]]
    if records.separator == " " and header.cells[0] == "#":
        del names[0]
    only_a_trailing_separator = names[-1] and not any(row.cells[-1] for row in rows[position + 1 :])
    if len(names) == width - 1 and not only_a_trailing_separator:
        return ["", *names]
    while len(names) > width and not names[-1]:
        names.pop()
    return names


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _header_position(rows: list[Row], width: int) -> int:
    def names(row: Row) -> list[str]:
        return [cell for cell in (row.cells[1:] if len(row.cells) >= width else row.cells) if cell]

    def may_be_header(row: Row, below: Row) -> bool:
        if len(row.cells) == width - 1:  # R leaves out the first name; a title would not touch the table.
            touches = below.line == row.line + 1 or any(map(is_number, below.cells))
            return len(below.cells) >= width and touches and 2 * len(names(row)) > usual
        return len(row.cells) >= width and 2 * len(names(row)) > usual

    uncommented = [at for at, row in enumerate(rows) if not _is_comment(row)]
    usual = median(len(names(rows[at])) for at in uncommented[len(uncommented) // 2 :])
    options = (at for at, below in pairwise([*uncommented, uncommented[-1]]) if may_be_header(rows[at], rows[below]))
    best = next(options, uncommented[0])
    # Of the rows of words that open a table, the header has the most distinct names.
    for option in options:
        if any(map(is_number, rows[option].cells)) or len(set(names(rows[best]))) >= width - 1:
            break
        if len(set(names(rows[option]))) > len(set(names(rows[best]))):
            best = option
    return best


def _looks_like_data(cells: list[str], groupby: str | None) -> bool:
    """Numbers can be names too, but then something in the row shows it to be a header."""
    numbers = [cell for cell in cells if is_number(cell)]
    words = [cell for cell in cells[1:] if not is_number(cell) and not is_gap(cell)]
    if len(numbers) <= len(words) or not numbers:
        return False
    counted = len(numbers) > 2 and counts_up(numbers)
    return not (counted or not cells[0] or any(cell == groupby or _names.is_annotation(cell) for cell in cells))
