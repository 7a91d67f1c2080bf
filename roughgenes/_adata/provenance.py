"""Remember which `var` columns came from which labels, so that an evaluation can refuse genes picked by them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._gate.labels import factorize

SOURCES = "roughgenes_sources"
_EVALUATE_ALL = "Evaluate the method on all genes, or pass protocol='papers' for an estimate marked as optimistic."
_RANKS = np.unique(np.geomspace(1, 10**7, 170).astype(int))


def note_scores(adata: AnnData, column: str, groupby: str, *, sign: int = 1) -> None:
    """Keep the score at a few ranks: they show later whether only the top genes were kept. sign=-1 is for p-values."""
    scores = sign * adata.var[column].to_numpy(float)
    scores = np.sort(scores[(scores == scores) & (scores != 0 if sign > 0 else True)])[::-1]
    ranks = _RANKS[: np.searchsorted(_RANKS, 0.9 * len(scores))]
    _note(adata, column, {"groupby": groupby, "sign": sign, "ranks": ranks, "scores": scores[ranks]})


def note_choice(adata: AnnData, column: str, groupby: str, required: Any = ()) -> None:
    """`required` genes are the user's own, not derived from the labels."""
    _note(adata, column, {"groupby": groupby, "required": np.array(list(required), object).astype(str)})


def _note(adata: AnnData, column: str, source: dict[str, Any]) -> None:
    adata.uns[SOURCES] = {**adata.uns.get(SOURCES, {}), column: source}


def _same_labels(adata: AnnData, then: str, now: str) -> bool:
    """A copy of the column, a renaming or a merging of its classes is the same information."""
    if then == now or then not in adata.obs.columns:
        return True
    pairs = pd.DataFrame({name: factorize(adata.obs[name])[0] for name in (then, now)})
    pairs = pairs[(pairs >= 0).all(axis=1)].drop_duplicates()
    return len(pairs) > 1 and (pairs[then].is_unique or pairs[now].is_unique)


def _picked_by(values: pd.Series, source: dict[str, Any]) -> bool:
    if "required" in source:
        free = values[~values.index.isin(list(source["required"]))]
        return len(free) > 0 and bool(free.astype(bool).all())
    # scores[i] is that of the gene after the first ranks[i]; genes above it are all among those.
    scores = source["sign"] * values.to_numpy(float)
    within = source["ranks"][source["scores"] < scores.min()]
    return len(within) > 0 and within[0] <= 1.25 * len(scores)


def refuse_derived(
    adata: AnnData, groupby: str, genes: np.ndarray, argument: str, way_out: str = _EVALUATE_ALL
) -> None:
    for column, source in adata.uns.get(SOURCES, {}).items():
        if column not in adata.var.columns or not len(genes) or not _picked_by(adata.var[column].iloc[genes], source):
            continue
        if _same_labels(adata, source["groupby"], groupby):
            raise ValueError(
                f"{argument} holds just the genes that var[{column!r}] favours, and that column was derived from the "
                f"labels {source['groupby']!r}: the test samples have helped to pick them. {way_out}"
            )
