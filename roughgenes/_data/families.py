"""Families of genes that most assays leave out, by their human or mouse symbols."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._core.checks import check_choice

FAMILIES = {
    # With paralogues and pseudogenes, but not the kinases (RPS6KA1) or binding proteins (RPS19BP1).
    "ribosomal": r"(RP[LS]\d+[ALXY]{0,2}\d?|RPLP\d|RPSA|FAU|UBA52)(P\d+|-PS\d*)?",
    "mitochondrial": r"MT-\w+",
    "hemoglobin": r"HB[ABDEGMQZ]\d?|HB[AB]-\w+",
}


def in_families(symbols: pd.Index | pd.Series, families: str | Sequence[str]) -> np.ndarray:
    """By gene: its symbol is that of one of these families."""
    names = [families] if isinstance(families, str) else list(families)
    for name in names:
        check_choice("family of genes", name, FAMILIES)
    if not names:
        return np.zeros(len(symbols), bool)
    pattern = "|".join(f"(?:{FAMILIES[name]})" for name in names)
    return np.asarray(symbols.astype(str).str.fullmatch(f"(?:{pattern})", case=False, na=False), bool)
