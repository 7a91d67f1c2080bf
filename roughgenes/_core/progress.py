"""A progress bar that appears only when work turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, Self, TypeVar

T = TypeVar("T")
QUIET_SECONDS = 2.0
_inside_bar = ContextVar("inside_bar", default=False)


class Progress:
    """Only the outermost bar with a title and several steps is drawn."""

    def __init__(self, title: str | None, total: int, quiet_seconds: float | None = None) -> None:
        self.title = title if total > 1 and not _inside_bar.get() else None
        self.total = total
        self.show_at = time.monotonic() + (QUIET_SECONDS if quiet_seconds is None else quiet_seconds)
        self.bar: Any = None

    def __enter__(self) -> Self:
        if self.title:
            _inside_bar.set(True)
        return self

    def __exit__(self, *_: object) -> None:
        if self.title:
            _inside_bar.set(False)
        if self.bar is not None:
            self.bar.close()

    def reached(self, done: int) -> None:
        if self.bar is not None:
            self.bar.update(done - self.bar.n)
        elif self.title and time.monotonic() >= self.show_at:
            from tqdm import tqdm

            pause = 0.1 if sys.stderr.isatty() else 5  # a log file should not fill up
            self.bar = tqdm(desc=self.title, total=self.total, initial=done, leave=False, mininterval=pause)


def tracked(items: Iterable[T], title: str | None, total: int, quiet_seconds: float | None = None) -> Iterator[T]:
    with Progress(title, total, quiet_seconds) as progress:
        for done, item in enumerate(items, 1):
            yield item
            progress.reached(done)
