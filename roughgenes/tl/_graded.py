"""What `select` says of each gene for survival and for quantities."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.options import Inputs
from .._data import Graded
from .._stats.association import signal_to_noise
from .._stats.concordance import gene_concordance
from .._stats.independence import independence
from ..selectors import Choice, Selector
from ._select import Description, describe


@describe.register
def _describe_graded(
    outcome: Graded, adata: AnnData, inputs: Inputs, selector: Selector, choice: Choice, weight: str, reference: Any
) -> Description:
    if reference is not None:
        raise ValueError(f"reference= names a class, but the outcome is {outcome.kind}.")
    if weight != "wilcoxon":
        raise ValueError(f"weight={weight!r} needs classes, but the outcome is {outcome.kind}.")
    data = inputs.data
    view = data.logged
    correlations = outcome.correlations(view, data.design) * data.eligible
    time, event = outcome.as_times
    concordance = gene_concordance(view.matrix, time, event, data.design.studies)
    distinct = np.where(data.eligible, np.maximum(concordance, 1 - concordance), 0.5)
    genes = np.flatnonzero(data.eligible)
    apart = np.zeros(data.n_genes)
    apart[genes] = independence(data.given.matrix, genes, data.given.moments, distinct[genes])
    scores = {
        "snr": signal_to_noise(correlations),
        "distinctiveness": distinct,
        "independence": apart,
        "score": distinct * apart,
    }
    chosen = correlations[choice.genes]
    panel = pd.DataFrame({"correlation": chosen, "direction": pd.Categorical(np.where(chosen < 0, "down", "up"))})
    return Description(scores, panel, {}, np.nan)
