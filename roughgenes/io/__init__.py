"""Files in and out."""

from typing import TYPE_CHECKING, Any

from ._write import write_table, write_whole

__all__ = ["read", "write_table", "write_whole"]

if TYPE_CHECKING:
    from ._read import read


def __getattr__(name: str) -> Any:
    # Those who only write should not wait for the parsers to load.
    if name == "read":
        from ._read import read

        return read
    raise AttributeError(f"module 'roughgenes.io' has no attribute {name!r}")
