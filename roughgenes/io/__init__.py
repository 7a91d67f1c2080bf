"""Files in and out."""

from ._write import write_table, write_whole

__all__ = ["write_table", "write_whole"]
