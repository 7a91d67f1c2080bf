"""Time warm calls from R beside the same calls in Python. The target is 1.2 times Python's time plus 20 ms.

    python benchmarks/r_bridge.py [prostate.h5ad]

R is the host, as for an R user, and times both languages in turn in one process, on the same float64 values.
"""

import sys
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import roughgenes as rg

PROSTATE = Path(__file__).resolve().parents[2] / "shared" / "data" / "prostate.h5ad"


def simulated(n_samples=1000, n_genes=20_000):
    rng = np.random.default_rng(0)
    values, y = rng.normal(8, 1, (n_samples, n_genes)), np.arange(n_samples) % 2
    values[:, :20] += y[:, None]
    obs = pd.DataFrame({"label": pd.Categorical.from_codes(y, ["a", "b"])}, [f"s{i}" for i in range(n_samples)])
    return ad.AnnData(values, obs, pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        simulated().write_h5ad(made := Path(folder) / "1000x20000.h5ad")
        files = [sys.argv[1] if len(sys.argv) > 1 else str(PROSTATE), str(made)]
        sys.exit(rg.r.run_script(Path(__file__).with_suffix(".R"), files))
