"""Matching sample ids between two files."""

import re
from collections import Counter
from functools import lru_cache
from unicodedata import normalize

import numpy as np

_FILE_NAME = re.compile(
    r"(?i)(.*[/\\]|(lfq )?intensity )?(?P<stem>.+?)(([._]?aligned(\.\w+)*|([._](sorted|dedup|markdup))*)"
    r"\.(bam|sam|cram|cel|rcc|txt|tsv|fastq|fq)(\.gz)?|[._ ](avg_signal|counts?|tpm|fpkm)|(?(2)|(?!)))"
)
_END_OF_PART = re.compile(r"[\W_]|(?<=[-._]\d\d)[A-Z]\b")  # The letter is the vial, as in TCGA-A1-A0SB-01A.
ABSENT = -1
AMBIGUOUS = -2


@lru_cache(2**16)
def _spelling(name: str) -> str:
    """What is left of an id after changes of case and spacing and R's make.names; 1-11 stays apart from 11-1."""
    name = re.sub(r"^x(?=[\W\d_])", "", normalize("NFKC", name).casefold())
    return re.sub(r"[^\w\0]|_", "", re.sub(r"(?<=\d)[\W_]+(?=\d)", "\0", name))


@lru_cache(2**16)
def _file_stem(name: str) -> str:
    return _spelling(found["stem"] if (found := _FILE_NAME.fullmatch(name)) else name)


def match(samples: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The position of each sample among distinct `ids`; looser spellings count only where they pair one with one."""
    positions = np.full(len(samples), ABSENT)
    for key in str.strip, str.casefold, _spelling, _file_stem:
        taken = set(positions.tolist())
        left = {at: key(samples[at]) for at in np.flatnonzero(positions < 0).tolist()}
        right = {at: key(name) for at, name in enumerate(ids) if left and at not in taken}
        in_left, in_right = (Counter(side.values()) for side in (left, right))
        found = {name: at if in_left[name] == in_right[name] == 1 else AMBIGUOUS for at, name in right.items() if name}
        positions[list(left)] = [found.get(name, positions[at]) for at, name in left.items()]
    return positions


def match_starts(barcodes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The position of the longest id that each barcode starts with. Only codes count: `WT` is no patient of `WT_1`."""
    codes = {_spelling(name): at for at, name in enumerate(ids) if re.search(r"[^\W\d_].*\d|\d{3}|-.*-", name)}
    positions = np.full(len(barcodes), ABSENT)
    for at, barcode in enumerate(barcodes):
        for end in _END_OF_PART.finditer(barcode):
            positions[at] = codes.get(_spelling(barcode[: end.start()]), positions[at])
    return positions
