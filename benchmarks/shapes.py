"""The matrices on which things are timed: float32, seeded, with correlated genes."""

import os
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse


def annotated(values, y):
    obs = pd.DataFrame({"label": pd.Categorical(y.astype(str))}, [f"s{i}" for i in range(len(y))])
    return ad.AnnData(values, obs, pd.DataFrame(index=[f"g{i}" for i in range(values.shape[1])]))


def bulk(n, p, shares=(1, 1), step=None, seed=0):
    """Log values with 20 shared factors; one gene in a hundred is shifted in one class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.searchsorted(np.cumsum(shares) / np.sum(shares), (np.arange(n) + 0.5) / n))
    values = rng.standard_normal((n, p), "f4")
    values += rng.standard_normal((n, 20), "f4") @ (0.2 * rng.standard_normal((20, p), "f4"))
    markers = rng.choice(p, max(20, p // 100), replace=False)
    values[:, markers] += (y[:, None] == rng.integers(len(shares), size=len(markers))) * rng.uniform(
        0.5, 2.5, len(markers)
    )
    values += rng.uniform(5, 10, p).astype("f4")
    return annotated(values if step is None else np.round(values / step) * np.float32(step) + np.float32(0.25), y)


def cells(n, p=20_000, density=0.05, n_classes=10, seed=0):
    """Sparse counts. The genes are the same for every seed, so that parts can be stacked."""
    genes, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    rate = np.tile(genes.lognormal(0, 1.5, p), (n_classes, 1))
    rate *= np.where(genes.random(rate.shape) < 0.005, 5, 1)
    for _ in range(20):
        rate *= density / np.mean(-np.expm1(-rate))
    y, parts = rng.integers(n_classes, size=n), []
    for start in range(0, n, 1000):
        of_cells = rate[y[start : start + 1000]].astype("f4")
        part = sparse.csr_matrix(rng.random(of_cells.shape, "f4") < -np.expm1(-of_cells), dtype="f4")
        part.data += rng.poisson(of_cells[part.nonzero()] / 2)
        parts.append(part)
    return annotated(sparse.vstack(parts, format="csr"), y)


def public_path(name):
    if "ROUGHGENES_DATA" not in os.environ:
        raise SystemExit(f"Set ROUGHGENES_DATA to the folder that holds {name}.h5ad; docs/data-sets.md has its source.")
    return Path(os.environ["ROUGHGENES_DATA"], f"{name}.h5ad")


def public(name):
    return ad.read_h5ad(public_path(name))


SHAPES = {
    "small": lambda: bulk(40, 5000),
    "prostate": lambda: public("prostate"),
    "large": lambda: bulk(1000, 20_000),
    "14 classes": lambda: bulk(280, 15_000, [1] * 14),
    "unbalanced": lambda: bulk(500, 15_000, (19, 1)),
    "tall": lambda: bulk(5000, 1000),
    "ties": lambda: bulk(300, 15_000, step=1.5),
}
