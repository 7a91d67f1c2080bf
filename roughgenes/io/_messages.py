"""The wording that the readers share."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger("roughgenes")

CUT_SHORT = "the file is truncated; download or export it again"


def quoted(text: str) -> str:
    """A piece of a file, short enough for a one-line message."""
    return repr(str(text) if len(text) <= 60 else f"{text[:28]}...{text[-28:]}")


def listed(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}".replace("\n", " ")) from error.__cause__
