"""Tools: each takes an AnnData with samples in rows, writes its results into it, and never changes ``X``."""

from ._dependency import dependency
from ._evaluate import evaluate
from ._rough_view import rough_view
from ._scores import distinctiveness, independence, snr
from ._select import select

__all__ = ["dependency", "distinctiveness", "evaluate", "independence", "rough_view", "select", "snr"]

from . import _index_cells
from ._index_cells import *  # noqa: F403

__all__ += _index_cells.__all__

from . import _index_outcomes  # noqa: E402
from ._index_outcomes import *  # noqa: E402, F403

__all__ += _index_outcomes.__all__
