"""Subjects: the patients or donors whose samples must stay together in any resampling."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd

from .labels import factorize

SUBJECT_NAME = re.compile(
    r"(subject|subj|patient|donor|individual|participant|person|animal|mouse)[ ._-]?(id|no|nr|num|number|code|name)?"
    r"([ ._:]ch1)?",
    re.IGNORECASE,
)
log = logging.getLogger("roughgenes")


def encode_subjects(values: Any) -> np.ndarray:
    """Codes 0, 1, ...; a sample without a subject is a subject of its own."""
    codes, names = factorize(values)
    codes[codes < 0] = len(names) + np.arange((codes < 0).sum())
    return codes


def find_subject_column(obs: pd.DataFrame, groupby: str) -> str | None:
    """The column that is named like a subject and has repeated values; of several, the one with the fewest."""
    named = [name for name in obs.columns if name != groupby and SUBJECT_NAME.fullmatch(str(name).strip())]
    counts = {name: int(encode_subjects(obs[name]).max()) + 1 for name in named}
    if not (repeated := [name for name, count in counts.items() if 1 < count < len(obs)]):
        return None
    name = min(repeated, key=counts.__getitem__)
    log.info("Samples of one %r (%d in all) stay together; subject=False turns this off.", name, counts[name])
    return name
