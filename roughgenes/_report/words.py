"""Numbers as the page writes them."""

from collections.abc import Mapping
from typing import Any


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def with_interval(row: Mapping[str, Any], name: str, lead: str = "") -> str:
    return f"{row[name]:.2f} ({lead}{row[f'{name}_low']:.2f} to {row[f'{name}_high']:.2f})"
