from ._read import read
from ._write import write_table, write_whole

__all__ = ["read", "write_table", "write_whole"]
