"""Risk groups: equal shares of the samples, by their out-of-fold scores."""

import numpy as np
import pandas as pd

RISK_GROUPS = ("low", "intermediate", "high")  # those of a saved panel
GROUP_NAMES = {2: ("low", "high"), 3: RISK_GROUPS, 4: ("lowest", "low", "high", "highest")}


def group_cuts(risk: np.ndarray, n_groups: int = len(RISK_GROUPS)) -> np.ndarray:
    return np.quantile(risk, np.arange(1, n_groups) / n_groups)


def risk_groups(risk: np.ndarray, cuts: np.ndarray) -> pd.Categorical:
    """A score that equals a cut is in the lower group, and a missing one in none."""
    codes = np.where(np.isnan(risk), -1, np.searchsorted(cuts, risk))
    return pd.Categorical.from_codes(codes, GROUP_NAMES[len(cuts) + 1], ordered=True)
