"""Matching sample ids between two files."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

import numpy as np

_FILE_ENDING = re.compile(
    r"([._]?aligned(\.\w+)*|([._](sorted|dedup|markdup))*)\.(bam|sam|cram|cel|txt|tsv|counts?|fastq|fq)(\.gz)?$",
    re.IGNORECASE,
)
_R_PREFIX = re.compile(r"^x(?=[\W\d_])")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")
_OTHER_PUNCTUATION = re.compile(r"[^\w\x00]|_")


@lru_cache(2**16)
def _spelling(name: str) -> str:
    """What is left of an id after changes of case and spacing and R's make.names; 1-11 stays apart from 11-1."""
    name = _R_PREFIX.sub("", normalize("NFKC", name).casefold())
    return _OTHER_PUNCTUATION.sub("", _BETWEEN_DIGITS.sub("\0", name))


@lru_cache(2**16)
def _file_stem(name: str) -> str:
    is_file = _FILE_ENDING.search(name)
    return _spelling(re.split(r"[/\\]", name[: is_file.start()])[-1] if is_file else name)


def match(samples: Sequence[str], ids: Sequence[str]) -> np.ndarray:
    """The position in `ids` of each sample, or -1; looser spellings count only where they pair one with one."""
    if list(samples) == list(ids):
        return np.arange(len(samples))
    positions = np.full(len(samples), -1)
    for key in str.strip, str.casefold, _spelling, _file_stem:
        taken = set(positions.tolist())
        left = {at: key(samples[at]) for at in np.flatnonzero(positions < 0).tolist()}
        if not left:
            break
        right = {at: key(name) for at, name in enumerate(ids) if at not in taken}
        in_left, in_right = Counter(left.values()), Counter(right.values())
        unique = {name: at for at, name in right.items() if name and in_left[name] == in_right[name] == 1}
        positions[list(left)] = [unique.get(name, -1) for name in left.values()]
    return positions
