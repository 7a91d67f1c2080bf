"""Warm calls from R beside the same calls in Python. The target is 1.2 times Python's time plus 20 ms.

R is the host, as for an R user, and times both languages in turn in one process, on the same float64 values.
Each time is the best of several. The cells are a Seurat object in R; the others, a SummarizedExperiment.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from shapes import SHAPES, cells

import roughgenes as rg

MAKERS = SHAPES | {"cells": lambda: cells(3000)}


def with_columns(adata):
    """Two laboratories, ten pools of samples, and survival that follows the class."""
    rng = np.random.default_rng(0)
    adata.obs["lab"] = rng.choice(["north", "south"], adata.n_obs)
    adata.obs["pool"] = rng.integers(10, size=adata.n_obs).astype(str)
    adata.obs["time"] = rng.exponential(1 + 9 * (pd.factorize(adata.obs["label"])[0] % 2))
    adata.obs["event"] = rng.random(adata.n_obs) < 0.7
    return adata


def table(shapes=("small", "prostate", "large", "cells")):
    with tempfile.TemporaryDirectory() as folder:
        result, files = Path(folder, "times.csv"), [Path(folder, f"{shape}.h5ad") for shape in shapes]
        for shape, path in zip(shapes, files, strict=True):
            with_columns(MAKERS[shape]()).write_h5ad(path)
        if rg.r.run_script(Path(__file__).with_suffix(".R"), [str(path) for path in (result, *files)]):
            raise SystemExit("The R half failed.")
        times = pd.read_csv(result)
    by_call = times.pivot(index="call", columns="shape", values="times")
    return by_call.loc[times["call"].unique(), list(shapes)].fillna("")
