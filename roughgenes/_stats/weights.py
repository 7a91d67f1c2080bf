"""The four weights that may serve as distinctiveness."""

import numpy as np

from .._core.checks import check_choice
from .._core.matrix import Matrix
from .discrete import discretize
from .information import Information
from .moments import Moments, d_score
from .ranks import wilcoxon

WEIGHTS = ("wilcoxon", "d_score", "mutual_info", "symmetric_uncertainty")


def distinctiveness(matrix: Matrix, moments: Moments, y: np.ndarray, weight: str) -> np.ndarray:
    check_choice("weight", weight, WEIGHTS)
    if weight == "wilcoxon":
        return wilcoxon(matrix, y)
    if weight == "d_score":
        return d_score(moments)
    information = Information(discretize(matrix, np.arange(matrix.n_genes), y))
    return information.mutual(y) if weight == "mutual_info" else information.symmetric_uncertainty(y)
