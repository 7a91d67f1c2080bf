"""The public names that need R running in this process."""

from .._rhost.bridge import attach
from .._rsession.objects import from_r, read_r, to_r

__all__ = ["attach", "from_r", "read_r", "to_r"]
