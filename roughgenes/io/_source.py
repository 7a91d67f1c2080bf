"""From a path to its kind and its lines of text."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from ._messages import CUT_SHORT

MAX_BYTES = 4 * 10**9
MAX_LINE = 50 * 10**6
MAX_EXPANSION = 500  # Sparse counts, the most repetitive real tables, shrink about 100 times.
_BLOCK = 2**20

Lines = Iterator[tuple[int, str]]

_KIND_BY_START = {
    "hdf5": rb"\x89HDF",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_KIND_BY_TEXT = {
    "geo": r'^"?!(series_|sample_)',
    "gct": r'\A"?#1\.[23]\b',
    "arff": r"^\s*@(relation|attribute)\s",
    "cls": r"\A(\d+\s+\d+\s+1\s*\n\s*#|#numeric\b)",
    "res": r'\A"?description"?\t"?accession"?\t.*\n(.*\n)?\d+\s*$',
}
_OTHER_TEXT = {
    r"\s*<(!doctype|html|head|body|\?xml|!--)": "is an HTML or XML page, not a table; download the raw file instead",
    r"version https://git-lfs": "is a Git LFS pointer, not the data; fetch it with `git lfs pull`",
    r"%%MatrixMarket": "is a Matrix Market file; read it with scanpy and save it as h5ad",
    r"\^(database|series|dataset|platform|sample) =": "is a GEO SOFT file; download the series matrix instead",
    r"%PDF|.*\x00.*\x00.*\x00": "is a binary file of an unknown kind; unpack it, or save it as CSV, xlsx or h5ad",
}


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary plain copy if it is gzipped."""
    if not _first_bytes(path).startswith(b"\x1f\x8b"):
        yield path
        return
    limit = min(MAX_BYTES, max(MAX_LINE, MAX_EXPANSION * path.stat().st_size))
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, path.stem)
        try:
            with gzip.open(path) as packed, plain.open("wb") as copy:
                while block := packed.read(_BLOCK):
                    copy.write(block)
                    if copy.tell() > limit:
                        raise ValueError(f"expands past the limit of {limit // 10**6} MB; if it is sound, gunzip it")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"its gzip data is damaged or {CUT_SHORT}") from error
        yield plain


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


@contextmanager
def opened(path: Path) -> Iterator[tuple[str, Lines]]:
    """The kind of a plain file, told by its content, and its numbered lines if it is text."""
    for kind, start in _KIND_BY_START.items():
        if re.match(start, _first_bytes(path)):
            yield kind, iter(())
            return
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"is past the limit of {MAX_BYTES // 10**9} GB of text; convert it to h5ad")
    with path.open(encoding=_encoding(path)) as stream:
        # The default of 8 kB gives up the interpreter lock so often that reading takes half as long again.
        stream._CHUNK_SIZE = _BLOCK  # type: ignore[attr-defined]
        try:
            kind = _kind_of_text(stream.read(_BLOCK // 16).lstrip("\ufeff\n "), path.suffix.lower())
            stream.seek(0)
            yield kind, _numbered(iter(partial(stream.readline, MAX_LINE), ""))
        except UnicodeError as error:
            raise ValueError("mixes text encodings or ends inside a character; save it again as UTF-8") from error


def _encoding(path: Path) -> str:
    # Plain ASCII says nothing about the encoding, and the first accent may come late in a large file.
    with path.open("rb") as stream:
        sample = next((block for block in iter(partial(stream.read, _BLOCK), b"") if not block.isascii()), b"")
        sample += stream.readline(_BLOCK)
    whole_units = sample + b"\0" * (len(sample) % 2)
    possible = from_bytes(whole_units, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf"))
    if not possible:
        raise ValueError("is not text in UTF-8, UTF-16 or Windows-1252; unpack it, or save it as CSV, xlsx or h5ad")
    return max(match.encoding for match in possible)  # Nearly all Unicode is valid cp1252 too, which sorts first.


def _kind_of_text(start: str, suffix: str) -> str:
    if not start:
        raise ValueError("is empty; download or export it again")
    for pattern, complaint in _OTHER_TEXT.items():
        if re.match(pattern, start[:500], re.IGNORECASE | re.DOTALL):
            raise ValueError(complaint)
    found = (kind for kind, pattern in _KIND_BY_TEXT.items() if re.search(pattern, start, re.IGNORECASE | re.MULTILINE))
    return next(found, suffix[1:] if suffix in (".arff", ".cls", ".res") else "table")


def _numbered(lines: Iterator[str]) -> Lines:
    for number, line in enumerate(lines, 1):
        if len(line) == MAX_LINE:
            raise ValueError(f"line {number} is past the limit of {MAX_LINE // 10**6} MB; convert the data to h5ad")
        yield number, line.removesuffix("\n").removeprefix("\ufeff")
