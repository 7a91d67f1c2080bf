"""Read from a column of status who had the event and who was censored. What could mean either is an error."""

import re
from typing import Any

import numpy as np

from .._core.checks import listing
from .._core.options import option
from .graded import is_placeholder
from .levels import factorize, level_name

_CODED = re.compile(r"([01]):.+")  # cBioPortal's, such as "1:DECEASED"
_YES = {"1", "1.0", "true", "t", "yes", "y"}
_NO = {"0", "0.0", "false", "f", "no", "n"}
_EVENTS = {"event", "dead", "deceased", "died", "death", "relapse", "relapsed", "recurred", "recurrence"}
_EVENTS |= {"progressed", "progression", "recurred/progressed", "metastasis"}
_CENSORED = {"censored", "no event", "alive", "living", "diseasefree", "disease free", "progressionfree"}
_CENSORED |= {"no relapse", "no recurrence", "no progression", "no metastasis"}
# In a column with such a name, 1 or "yes" may well mark the samples without an event.
_NAMES_THE_OPPOSITE = re.compile(r"cens|cnsr|alive|living|survived|survivor", re.IGNORECASE)


def _meaning(level: str, column: str) -> bool | None:
    """Whether this is an event; None if that cannot be told."""
    word = re.sub(r"[\s_-]+", " ", level.strip().lower())
    if coded := _CODED.fullmatch(word):
        return coded[1] == "1"
    if word in _YES | _NO and not _NAMES_THE_OPPOSITE.search(column):
        return word in _YES
    return word in _EVENTS if word in _EVENTS | _CENSORED else None


def _recognised(levels: list[str], column: str) -> list[str]:
    meanings = [_meaning(level, column) for level in levels]
    events = [level for level, meaning in zip(levels, meanings, strict=True) if meaning]
    if None in meanings or len({level.strip().lower() for level in events}) > 1:
        raise ValueError(
            f"Cannot tell which values of {column} mean that the event happened: it holds {listing(levels, 6)}. "
            f"Name them with {option('event_value')}, "
            "or recode it as 1 for an event and 0 for a censored time."
        )
    return events


def read_events(values: Any, column: str, event_value: Any = None) -> np.ndarray:
    """By sample: 1 for an event, 0 for a censored time, NaN if unknown."""
    codes, names = factorize(values)
    levels = [name for name in names if not is_placeholder(name)]
    if event_value is None:
        events = _recognised(levels, column)
    else:
        events = [level_name(value) for value in np.atleast_1d(np.asarray(event_value, object))]
        if unknown := [name for name in events if name not in levels]:
            raise ValueError(
                f"{option('event_value')} names {listing(unknown)}, but {column} has only {listing(levels)}."
            )
    return np.array([*(name in events if name in levels else np.nan for name in names), np.nan], float)[codes]
