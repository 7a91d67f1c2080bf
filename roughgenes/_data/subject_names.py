"""Tell a column of people or specimens from one of subtypes, clusters or batches, by its name and its values."""

import re
from collections.abc import Sequence

_PEOPLE = re.compile(
    r"(u?subj(ect)?|patient|pat|pt|donor|indiv(idual)?|participant|person|volunteer|animal|mouse|rat|submitter)s?"
    r"(id|no|nr|num)?|pid|mrn|eid"
)
_SPECIMENS = re.compile(r"(case|(bio)?sample|(bio)?specimen|biopsy|barcode|orig|library|pair|family|twin|bio)s?(id)?")
_NUMBERING = re.compile(r"u?u?id|ids|ident|identifier|no|nr|num|number|code|name|key|barcode|accession|ch1|\d+")
# Who gave the number, as in `bcr_patient_barcode` or `unique subject id`.
_ISSUERS = re.compile(r"bcr|unique|study|trial|orig|original|anon|anonymi[sz]ed|clinical|source|characteristics|meta")
_OTHER_THINGS = re.compile(
    r"(cell|sub)?(type|class|cluster|clust|group|state)s?(id)?|cl|k|leiden|louvain|seurat|res|annotation|lineage|cell"
    r"|label|status|sex|gender|age|stage|grade|tissue|region|organ|condition|treatment|drug|dose|arm|response|disease"
    r"|diagnosis|ontology|term|time|timepoint|day|week|month|year|visit|date|batch|plate|well|lane|run|chip|array"
    r"|site|cent(er|re)|cohort|platform|series|dataset|gse|gpl|count|score|phase|fold|split|icd|gene|guide|target"
)
_ID_VALUE = re.compile(r".*\d.*|[A-Za-z]{1,2}")
FEWEST_UNNAMED = 8  # levels; fewer, under a name that says nothing, are more likely groups than people


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.replace("ch1", ""))]


def _has(pattern: re.Pattern[str], words: Sequence[str]) -> bool:
    return any(pattern.fullmatch(word) for word in words)


def _names(things: re.Pattern[str], name: str) -> bool:
    """`patient`, `PatientID` and `tumour_patient_code` name patients; `patient_age` does not."""
    words = _words(name)
    places = [place for place, word in enumerate(words) if things.fullmatch(word)]
    if not places or not all(_NUMBERING.fullmatch(word) for word in words[places[-1] + 1 :]):
        return False
    is_numbered = places[-1] < len(words) - 1
    return is_numbered or all(_ISSUERS.fullmatch(word) or things.fullmatch(word) for word in words[: places[-1]])


def names_people(name: str) -> bool:
    return _names(_PEOPLE, name)


def could_name_units(name: str) -> bool:
    """By the name alone; for columns of numbers, which are otherwise measurements."""
    return names_people(name) or _names(_SPECIMENS, name) or name.lower().endswith("id")


def _look_like_ids(levels: Sequence[str]) -> bool:
    return all(_ID_VALUE.fullmatch(level) and not _has(_OTHER_THINGS, _words(level)[:1]) for level in levels)


def names_specimens(name: str, levels: Sequence[str]) -> bool:
    """Such a name may also head a column of tissues or diagnoses: the values decide."""
    if not _names(_SPECIMENS, name):
        return False
    is_flag = _words(name) == ["case"] and len(levels) == 2
    is_seurat_library = _words(name) == ["orig", "ident"]
    return not is_flag and (is_seurat_library or len(levels) >= FEWEST_UNNAMED or _look_like_ids(levels))


def holds_ids(name: str, levels: Sequence[str]) -> bool:
    """Many codes, such as `101-004`, under a name that does not say that they are something else."""
    words = _words(name)
    if len(levels) < FEWEST_UNNAMED or _has(_OTHER_THINGS, words) or not _look_like_ids(levels):
        return False
    if _has(_NUMBERING, [word for word in words if not word.isdigit()]) or name.lower().endswith("id"):
        return True
    # Without a word for it, plain numbers are measurements, and only a running number behind one prefix is an id.
    shapes = {re.sub(r"\d+", "0", level) for level in levels}
    return len(shapes) <= 2 and all(re.fullmatch(r"([A-Za-z]+[-_ .]?)+0([-_]0)*|0([-_]0)", shape) for shape in shapes)
