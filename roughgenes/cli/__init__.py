"""The command line. Results go to standard output; progress, notes and one-line errors to standard error."""

import atexit
import gc
import logging
import os
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._core.options import spelled_by
from ._arguments import check_outputs, parser


def printable(text: object) -> str:
    """One line without control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def _as_flag(name: str, *value: object) -> str:
    flag = name.replace("_", "-")
    if not value or value[0] is True:
        return f"--{flag}"
    if value[0] is False:
        return f"--no-{flag}"
    return f"--{flag} {'none' if value[0] is None else shlex.quote(str(value[0]))}"


class _EachLineOnce(logging.Handler):
    """One command may read the same data several times."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := printable(record.getMessage())) not in self.said:
            self.said.add(line)
            print(line, file=sys.stderr)


@contextmanager
def _notes_on_stderr(quiet: bool) -> Iterator[None]:
    log, handler = logging.getLogger("roughgenes"), _EachLineOnce()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _spare_the_collector() -> None:
    """In a short run, a quarter of the time goes into searching the imported modules for garbage."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours
        _spare_the_collector()
    arguments = parser().parse_args(argv)
    try:
        check_outputs(arguments)
        from . import _commands

        with spelled_by(_as_flag), _notes_on_stderr(getattr(arguments, "quiet", False)):
            status = getattr(_commands, arguments.command.replace("-", "_"))(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, MemoryError, ImportError, RuntimeError) as error:
        print(f"roughgenes: error: {printable(error) or type(error).__name__}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("roughgenes: interrupted", file=sys.stderr)
        return 130
    return status or 0
