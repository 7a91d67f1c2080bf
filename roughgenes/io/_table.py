"""Plain tables, whose layout has to be worked out: delimited text, featureCounts and worksheets."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from anndata import AnnData

from . import _names
from ._assemble import assemble
from ._grid import Grid, Sample
from ._header import take_header
from ._labels import Labels
from ._messages import listed, log
from ._numbers import counts_up, numbers_and_words
from ._records import Records

_MOST_NUMBERED_CLASSES = 30


class Hints(NamedTuple):
    """What the caller knows about a table's layout."""

    genes_in: str | None
    groupby: str | None
    labels: Labels | None


def read_table(records: Records, hints: Hints) -> AnnData:
    header = take_header(records, hints.groupby)
    named = np.array([name == hints.groupby or _names.is_annotation(name) for name in header])
    named |= _statistics(header, named, hints)
    named[0] |= not header[0]
    # A column called Cancer or Treatment describes samples if they are the rows, but may otherwise be a sample.
    doubtful = np.zeros_like(named)
    for at in (np.flatnonzero(named[1:]) + 1).tolist():
        name = header[at]
        doubtful[at] = name != hints.groupby and _names.is_about_samples(name) and not _names.is_summary(name)
    sample = Sample.of(records, len(header))
    numeric = _numeric_columns(sample, named, doubtful)
    # The first column is kept as text even if it looks numeric: it may hold ids such as 0012.
    grid = Grid(records, header, {0, *np.flatnonzero(~numeric | doubtful).tolist()}, numeric, sample)

    word_rows = _word_rows(grid)
    columns = numeric & ~_late_annotation(grid, sample, word_rows)
    genes_in = hints.genes_in or _orientation(grid, columns, hints)
    for at in np.flatnonzero(doubtful).tolist():
        columns[at] &= genes_in == "rows" and not _holds_classes(grid, at)
    id_column = _id_column(grid, columns, genes_in, hints)
    if id_column is None:
        return assemble(grid, None, genes_in=genes_in, columns=columns, note_rows=word_rows)
    columns[id_column] = False
    note_rows = {*word_rows, *_named_rows(grid, id_column, genes_in, hints.groupby)}
    return assemble(grid, id_column, genes_in=genes_in, columns=columns, note_rows=sorted(note_rows))


def _statistics(header: list[str], named: np.ndarray, hints: Hints) -> np.ndarray:
    """Refuse tables of statistics; test results may stay as annotation if a labels file vouches for the samples."""
    known = [header[at] for at in np.flatnonzero(named)]
    if len(measures := set(filter(_names.is_measure, header[:20]))) > 1:
        raise ValueError(
            f"holds several measures of one sample ({listed(sorted(measures))}); "
            "merge the samples' files into one matrix first, for example with tximport"
        )
    effects, p_values = list(filter(_names.is_effect, known)), list(filter(_names.is_p_value, known))
    if not effects or len(effects) + len(p_values) < 2:
        return np.zeros_like(named)
    if hints.labels is None or hints.labels.share_of([name for name in header if name not in known]) == 0:
        tools = {"baseMean": "DESeq2", "AveExpr": "limma", "adj.P.Val": "limma", "logCPM": "edgeR"}
        tool = next((tools[name] for name in known if name in tools), "differential expression")
        raise ValueError(
            f"is a table of {tool} results ({listed(effects + p_values)}), not an expression matrix; "
            "give the matrix that was tested, with a value for every gene and sample"
        )
    return np.isin(header, ["t", "B", "F", "LR"])


def _numeric_columns(sample: Sample, named: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """A few words do not make a column annotation: they are errors, or belong to a row of labels."""
    rows = sample.numbers[:, ~named].any(axis=1)
    rows |= not rows.any()
    numbers, words = sample.numbers[rows].sum(axis=0), sample.words[rows].sum(axis=0)
    numeric = ~named & (numbers >= words)
    after_first_values = np.cumsum(numeric & (numbers > 0)) > 0
    return numeric | (~named & after_first_values & (10 * numbers > words)) | (doubtful & (numbers > 10 * words))


def _word_rows(grid: Grid) -> list[int]:
    """The rows of words above and below the numbers; one among them is an error, as are misspelt numbers."""
    misspelt, _ = numbers_and_words(pa.array(grid.words.content, pa.string()))
    with_words, found = set(grid.words.rows.tolist()) - set(grid.words.rows[misspelt].tolist()), set()
    for order in range(len(grid.lines)), reversed(range(len(grid.lines))):
        for at in order:
            if at not in with_words or grid.row_has_numbers(at):
                break
            found.add(at)
    return sorted(found)


def _named_rows(grid: Grid, id_column: int, genes_in: str, groupby: str | None) -> list[int]:
    """Rows that their name, or their lack of both name and numbers, shows to be neither genes nor samples."""
    is_note = _names.is_about_samples if genes_in == "rows" else _names.is_summary
    return [
        at
        for at, (name, first) in enumerate(zip(grid.text[id_column], grid.text[0], strict=True))
        if (name or first) == groupby or is_note(name or first) or not (name or grid.row_has_numbers(at))
    ]


def _late_annotation(grid: Grid, sample: Sample, word_rows: list[int]) -> np.ndarray:
    """Columns that began empty and never got a number: sparse notes, or a trailing separator."""
    with_words = set(grid.words.columns[~np.isin(grid.words.rows, word_rows)].tolist())
    late = grid.numeric & ~sample.numbers.any(axis=0)
    for at in np.flatnonzero(late).tolist():
        late[at] = (at in with_words or not grid.header[at]) and not grid.column_has_numbers(at)
    return late


def _orientation(grid: Grid, columns: np.ndarray, hints: Hints) -> str:
    genes_in, reason = _orientation_and_reason(grid, columns, hints)
    log.info("Reading genes in %s (%s); genes_in overrides this", genes_in, reason)
    return genes_in


def _orientation_and_reason(grid: Grid, columns: np.ndarray, hints: Hints) -> tuple[str, str]:
    if hints.labels is not None:
        across = hints.labels.share_of([grid.header[at] for at in np.flatnonzero(columns[1:]) + 1])
        down = 0.0 if across == 1 else max(hints.labels.share_of(text.tolist()) for text in grid.text.values())
        if across != down:
            return "rows" if across > down else "columns", "by the samples of the labels file"
    if hints.groupby in grid.header[1:] or (hints.groupby == grid.header[0] and _repeats(grid.text[0])):
        return "columns", f"{hints.groupby!r} is a column"
    if any(hints.groupby in text for text in grid.text.values() if hints.groupby and not _repeats(text)):
        return "rows", f"{hints.groupby!r} is a row"
    if not any(_names.is_gene_id(grid.header[at]) for at in grid.text):
        wide = columns.sum() > len(grid.lines)
        for at in grid.text:
            name = grid.header[at]
            if (_names.is_label(name) or (wide and _names.is_vague_label(name))) and _holds_classes(grid, at):
                return "columns", f"the column {name!r} looks like labels"
    return "rows", "the default"


def _repeats(text: np.ndarray) -> bool:
    return len(set(text)) < 0.8 * len(text)


def _holds_classes(grid: Grid, at: int) -> bool:
    text = grid.text[at]
    few = not grid.numeric[at] or len(set(text)) <= _MOST_NUMBERED_CLASSES
    return few and _repeats(text) and grid.header.count(grid.header[at]) == 1


def _id_column(grid: Grid, columns: np.ndarray, genes_in: str, hints: Hints) -> int | None:
    """The first column, unless it holds row numbers, descriptions, labels or values and another serves better."""
    first, name = grid.text[0], grid.header[0]
    counts_rows = all(map(str.isdigit, first)) and (
        name in ("", "X", "index", "Unnamed: 0") or (not _names.is_id(name) and counts_up(first.tolist()))
    )
    if columns[0]:
        # Under a name that says nothing, counts can pass for ids.
        whole = all(cell.isdigit() for cell in first if cell[:1].isdigit() or cell[:1] in "-.")
        labelled = hints.labels is not None and hints.labels.share_of(first.tolist()) == 1
        like_ids = genes_in == "rows" and not _repeats(first) and "0" not in first
        usable = whole and (like_ids or counts_rows or labelled)
    else:
        usable = any(first) and (genes_in == "rows" or not _repeats(first))
        usable &= name != hints.groupby and not _names.is_label(name)
    about = _names.is_annotation(name) and not _names.is_id(name) and not _names.is_about_samples(name)
    if usable and not about and not counts_rows:
        return 0

    def serves(at: int) -> bool:
        title, text = grid.header[at], grid.text[at]
        if genes_in == "columns" and (usable or len(set(text)) < len(text)):
            return _names.is_id(title) and len(set(text)) == len(text)
        return _names.is_id(title) or not (_names.is_annotation(title) or title == hints.groupby or _repeats(text))

    others = sorted(
        (at for at in grid.text if at and not columns[at] and serves(at)),
        key=lambda at: (not _names.is_id(grid.header[at]), at),
    )
    if others:
        log.info("Taking ids from the column %r", grid.header[others[0]])
        return others[0]
    if not usable and genes_in == "rows":
        raise ValueError("has no column of gene ids; add one, or if the genes are its columns, set genes_in='columns'")
    return 0 if usable else None
