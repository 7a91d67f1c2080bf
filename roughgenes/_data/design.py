"""How the samples relate to each other, apart from the outcome."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from .clinical import Clinical
from .covariates import Covariates


@dataclass(frozen=True)
class Design:
    """Each field has a row for each sample, or is None."""

    subjects: np.ndarray | None = None  # codes of the patients, donors or specimens
    studies: np.ndarray | None = None  # codes
    covariates: Covariates | None = None
    clinical: Clinical | None = None

    def take(self, rows: np.ndarray) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})
