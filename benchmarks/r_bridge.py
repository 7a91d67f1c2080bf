"""Warm calls from R beside the same calls in Python. The target is 1.2 times Python's time plus 20 ms.

R is the host, as for an R user, and times both languages in turn in one process, on the same float64 values.
Each time is the best of several. The cells are a Seurat object in R; the others, a SummarizedExperiment.
"""

import tempfile
from pathlib import Path

import pandas as pd
from shapes import SHAPES, cells

import roughgenes as rg

MAKERS = SHAPES | {"cells": lambda: cells(3000)}


def table(shapes=("small", "prostate", "large", "cells")):
    with tempfile.TemporaryDirectory() as folder:
        result, files = Path(folder, "times.csv"), [Path(folder, f"{shape}.h5ad") for shape in shapes]
        for shape, path in zip(shapes, files, strict=True):
            MAKERS[shape]().write_h5ad(path)
        rg.r.run_script(Path(__file__).with_suffix(".R"), [str(path) for path in (result, *files)])
        return pd.read_csv(result).pivot(index="call", columns="shape", values="times")[list(shapes)]
