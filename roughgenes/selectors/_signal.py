"""Whether the genes hold any signal."""

import numpy as np
from scipy.special import fdtrc

from .._gate import Data


def no_signal_note(data: Data, genes: np.ndarray, random_state: int | None) -> str | None:
    moments, n, k = data.logged.moments, len(data.y), len(data.classes)
    best = (moments.between[genes] / (moments.within[genes] + 1e-300)).max() * (n - k) / (k - 1)
    return None if fdtrc(k - 1, n - k, best) * len(genes) < 0.05 else "Found no signal."
