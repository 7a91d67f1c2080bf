"""Find the same gene under another spelling of its id, or by its symbol."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

ABSENT = -1
AMBIGUOUS = -2
_VERSION = r"(?<=\d{4})\.\d+$"  # of ENSG00000141510.18 or NM_000546.6; AC004556.1 is another gene than AC004556.3
_VERSIONED = r"^(?:ENS|[NX][MRP]_)"


def ids_digest(ids: pd.Index) -> str:
    """Of these ids in this order."""
    return hashlib.sha256("\n".join(map(str, ids)).encode()).hexdigest()


def without_versions(names: pd.Index) -> pd.Index:
    return names.where(~names.str.contains(_VERSIONED, na=False), names.str.replace(_VERSION, "", regex=True))


def _as_r_would_write(names: pd.Index) -> pd.Index:
    """What `make.names` leaves of `HLA-A` and `1007_s_at`."""
    return without_versions(names).str.replace(r"[^\w.]", ".", regex=True).str.replace(r"^X(?=[\d_])", "", regex=True)


def _places(wanted: pd.Index, names: pd.Index) -> np.ndarray:
    """Where each stands among the names. Two different wanted names never share a place."""
    single = np.flatnonzero(~names.duplicated(keep=False) & names.notna()) if not names.is_unique else None
    if single is None:
        places = names.get_indexer(wanted)
    else:
        places = np.append(single, ABSENT)[names[single].get_indexer(wanted)]
        places[(places == ABSENT) & wanted.isin(names)] = AMBIGUOUS
    return np.where(wanted.isna(), ABSENT, places)


def _text(names: Sequence[str | None] | pd.Index | pd.Series) -> pd.Index:
    return names if isinstance(names, pd.Index) else pd.Index(list(names), object)


def match_genes(
    ids: Sequence[str],
    symbols: Sequence[str | None],
    new_ids: pd.Index | None,
    new_symbols: Callable[[], pd.Series | None],
    gene_map: Mapping[str, str] | None = None,
) -> np.ndarray:
    """Each gene's place in the new data, or ABSENT or AMBIGUOUS. The surest way that finds it counts.

    `gene_map` goes from the new ids to these ids or symbols, or the other way. Without `new_ids`, only symbols count.
    """
    own_ids = _text(ids)
    own_symbols = _text([symbol or gene for gene, symbol in zip(ids, symbols, strict=True)])  # ids may be symbols

    def ways() -> Iterator[tuple[pd.Index, pd.Index]]:
        if gene_map is not None and new_ids is not None:
            for own in (own_ids, own_symbols):
                yield own, _text([gene_map.get(name) for name in new_ids])
                yield _text([gene_map.get(name) for name in own]), new_ids
        if new_ids is not None:
            yield own_ids, new_ids
            yield _as_r_would_write(own_ids), (respelled := _as_r_would_write(new_ids))
        if (others := new_symbols()) is not None:
            yield own_symbols, _text(others)
        if new_ids is not None:
            yield own_symbols, new_ids
            yield _as_r_would_write(own_symbols), respelled

    places = np.full(len(ids), ABSENT)
    for wanted, names in ways():
        found = _places(wanted, names)
        # Several of our genes, such as probes of one symbol, cannot all be the one gene there.
        n_claims = pd.Series(own_ids).groupby(found).transform("nunique").to_numpy() if (found >= 0).any() else 0
        is_taken = np.isin(found, places[places >= 0])
        found[(found >= 0) & ((n_claims > 1) | is_taken)] = AMBIGUOUS
        places = np.where(places == ABSENT, found, places)
        if (places != ABSENT).all():
            break
    return places
