"""Remove the linear effect of batch, sex, age or patient, keeping the effect of the class."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import check_size, listing
from .._core.containers import as_matrix
from .._core.matrix import Chunk, Matrix, as_dense, frozen
from .._core.threads import serial_blas
from .labels import factorize
from .subjects import SUBJECT_NAME

_NAMES_GROUPS = re.compile(r"batch|plate|lane|site|cent(er|re)|cohort|(\b|_)(run|pair|block|id)(\b|_)", re.IGNORECASE)


def _is_quantity(name: str, column: pd.Series) -> bool:
    """Numbers are quantities, unless they are whole and the column is named like a grouping."""
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return False
    return not ((_NAMES_GROUPS.search(name) or SUBJECT_NAME.fullmatch(name)) and (column.dropna() % 1 == 0).all())


@dataclass(frozen=True)
class Design:
    """Covariates as numbers. Making it reads no labels and no expression values."""

    values: np.ndarray  # samples x terms
    source: np.ndarray  # by term: the covariate's name

    @classmethod
    def of(cls, covariates: Any, kept: np.ndarray) -> "Design":
        table = pd.DataFrame(covariates)
        if len(table) != len(kept):
            raise ValueError(f"covariates has {len(table)} rows, but there are {len(kept)} samples.")
        terms, source = [], []
        for name, column in table[kept].items():
            if _is_quantity(str(name), column):
                term = column.to_numpy(float, na_value=np.nan)[:, None]
                n_missing = int((~np.isfinite(term)).sum())
            else:
                codes, levels = factorize(column)
                check_size(f"Covariate {name!r} with {len(levels):,} levels", n_bytes=32 * len(codes) * len(levels))
                term, n_missing = codes[:, None] == np.arange(len(levels)), int((codes < 0).sum())
            if n_missing:
                raise ValueError(f"Covariate {name!r} is missing for {n_missing} samples. Fill it in or drop them.")
            terms.append(term.astype(float))
            source += [str(name)] * term.shape[1]
        return cls(np.hstack(terms), np.array(source))

    def take(self, rows: np.ndarray) -> "Design":
        return Design(self.values[rows], self.source)

    def overlap(self, y: np.ndarray) -> float:
        """0 if the classes are balanced over the covariates, 1 if they are confounded."""
        return _overlap(self.values, np.eye(y.max() + 1)[y])


def orthonormal_basis(values: np.ndarray) -> np.ndarray:
    """Of the centred columns."""
    centred = values - values.mean(0)
    vectors, sizes, _ = np.linalg.svd(centred / _spread(values), full_matrices=False)
    return vectors[:, sizes > 1e-8]


def _spread(values: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(values, axis=0) > 0, values.std(0), np.inf)


def _overlap(values: np.ndarray, one_hot: np.ndarray) -> float:
    """The largest canonical correlation of covariates and classes."""
    shared = orthonormal_basis(values).T @ orthonormal_basis(one_hot)
    return float(np.linalg.svd(shared, compute_uv=False).max(initial=0))


def _check_not_confounded(design: Design, one_hot: np.ndarray) -> None:
    if _overlap(design.values, one_hot) < 1 - 1e-8:
        return
    names = list(dict.fromkeys(design.source))
    alone = [name for name in names if _overlap(design.values[:, design.source == name], one_hot) >= 1 - 1e-8]
    raise ValueError(
        f"Covariate {listing(alone or names)} is wholly confounded with the class, so their effects cannot be told "
        "apart. Leave it out; if it names patients who each have one class, pass it as subject=."
    )


@dataclass(frozen=True)
class Adjustment:
    centre: np.ndarray  # by term
    effects: np.ndarray  # terms x genes

    @classmethod
    def fit(cls, matrix: Matrix, y: np.ndarray, design: Design) -> "Adjustment":
        one_hot, spread = np.eye(y.max() + 1)[y], _spread(design.values)
        with serial_blas():
            _check_not_confounded(design, one_hot)
            # Only the variation of a covariate inside the classes says what it does.
            inside = design.values - one_hot @ (one_hot.T @ design.values / one_hot.sum(0)[:, None])
            weights = np.linalg.pinv(inside / spread, rcond=1e-8) / spread[:, None]

            def share(chunk: Chunk, rows: slice) -> np.ndarray:
                return weights[:, rows] @ chunk

            effects: Any = sum(matrix.map(share))
        return cls(design.values.mean(0), effects)

    def apply(self, matrix: Matrix, design: Design) -> Matrix:
        def adjusted(chunk: Chunk, rows: slice) -> Chunk:
            with serial_blas():
                shift = (design.values[rows] - self.centre) @ self.effects
            return frozen(np.subtract(as_dense(chunk), shift, out=shift).astype(chunk.dtype, copy=False))

        return matrix.in_small_chunks().apply(adjusted)


def without_covariates(values: np.ndarray, y: np.ndarray, design: Design | None) -> np.ndarray:
    """Values to train a classifier on.

    New samples are then classified as they are. Adjusting them too would hand the classifier their batch,
    through the error of its estimated effect, and the next cohort has other batches anyway.
    """
    if design is None or not values.shape[1]:
        return values
    matrix = as_matrix(values)
    return Adjustment.fit(matrix, y, design).apply(matrix, design).parts[0]
