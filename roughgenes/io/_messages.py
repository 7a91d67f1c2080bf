"""The wording that the readers share, and their notes to the user."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

log = logging.getLogger("roughgenes")

CUT_SHORT = "the file is truncated; download or export it again"

notes: ContextVar[list[str]] = ContextVar("notes")


def note(text: str, level: int = logging.INFO) -> None:
    """Say what was chosen, moved or left out: now in the log, and later in the report."""
    log.log(level, "%s", text)
    notes.get([]).append(text)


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
