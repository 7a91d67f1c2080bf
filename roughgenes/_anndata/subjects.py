"""Find the samples that come from one person or specimen, where the user has not named the column."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._core.options import option
from .._data.levels import factorize
from .._data.subject_names import could_name_units, holds_ids, names_people, names_specimens
from .._data.subjects import encode_subjects

# A barcode of TCGA or TARGET starts with the patient's.
_PATIENT_BARCODE = re.compile(r"^((?:TCGA|TARGET)[-._]\w\w[-._][A-Z0-9]{4,6})(?:[-._]|$)")
_CELL_BARCODE = re.compile(r"[ACGT]{10}")  # these repeat between libraries by chance
log = logging.getLogger("roughgenes")


def subject_ids(column: pd.Series | pd.Index) -> pd.Series:
    """The values, with barcodes cut to the part that names the patient."""
    values = pd.Series(column.array)
    if not len(values) or not _PATIENT_BARCODE.match(str(values.iloc[0])):
        return values
    text = values.astype("string")
    return text.str.extract(_PATIENT_BARCODE, expand=False).fillna(text)


def _certainty(name: str, column: pd.Series, strata: np.ndarray) -> int:
    """3 for a column of people, 2 for specimens, 1 for codes under another name, 0 for anything else."""
    if pd.api.types.is_float_dtype(column) and not could_name_units(name):
        return 0
    codes, levels = factorize(subject_ids(column))
    n_units = len(levels) + (codes < 0).sum()
    if not 1 < n_units < len(codes) or _CELL_BARCODE.search(levels[0]):
        return 0
    if names_people(name) or _PATIENT_BARCODE.match(levels[0]):
        return 3
    if names_specimens(name, levels):
        return 2
    # Codes that merely rename the classes are clusters.
    return int(holds_ids(name, levels) and len(levels) >= 3 * (strata.max() + 1))


def find_subject_column(obs: pd.DataFrame, kept: np.ndarray, strata: np.ndarray, taken: Sequence[str]) -> str | None:
    """The surest column of repeated people or specimens; of several, that with the fewest. It is not `taken`."""
    certainty = {name: _certainty(str(name), obs[name][kept], strata) for name in obs.columns if name not in taken}
    if not (surest := max(certainty.values(), default=0)):
        return None
    counts = {
        name: encode_subjects(subject_ids(obs[name][kept])).max() + 1 for name in certainty if certainty[name] == surest
    }
    name = min(counts, key=counts.__getitem__)
    log.info(
        f"Samples of one %r (%d in all) stay together; {option('subject', False)} turns this off.", name, counts[name]
    )
    return name


def subjects_in_ids(ids: pd.Index) -> pd.Series | None:
    """Sample ids, if they repeat or are barcodes of the same patients."""
    if _CELL_BARCODE.search(str(ids[0])) or (subjects := subject_ids(ids)).is_unique:
        return None
    log.info(f"Samples with the same id or patient barcode stay together; {option('subject', False)} turns this off.")
    return subjects
