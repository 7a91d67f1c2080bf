"""How a message names an option: as Python's keyword, unless another interface is speaking to the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Takes the keyword, and its value if the message gives one.
Spelling = Callable[..., str]


def _as_keyword(name: str, *value: object) -> str:
    return f"{name}={value[0]!r}" if value else f"{name}="


_spellings: list[Spelling] = [_as_keyword]  # for the whole process: messages also come from its threads


def option(name: str, *value: object) -> str:
    """`option("subject", False)` is ``subject=False`` in Python, and ``--no-subject`` on the command line."""
    return _spellings[-1](name, *value)


@contextmanager
def spelled_by(spelling: Spelling) -> Iterator[None]:
    _spellings.append(spelling)
    try:
        yield
    finally:
        _spellings.pop()
