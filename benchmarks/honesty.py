"""Simulations behind docs/evaluation.md: pure noise under both protocols, and the coverage of the intervals."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from shapes import annotated, public

import roughgenes as rg

EFFECTS = (0, 0.6, 1.0)


def _evaluated(adata, **options):
    warnings.simplefilter("ignore")
    rg.tl.evaluate(adata, "label", n_jobs=1, **options)
    return rg.get.evaluation(adata)


def _noise(seed, protocol):
    adata = annotated(np.random.default_rng(seed).standard_normal((60, 5000), "f4"), np.arange(60) % 2)
    return _evaluated(adata, methods=[*rg.selectors.METHODS, "all"], n_genes=10, protocol=protocol)


def noise(n_seeds=20):
    runs = Parallel(-1)(delayed(_noise)(seed, protocol) for seed in range(n_seeds) for protocol in ("honest", "papers"))
    return pd.concat(runs).pivot_table("accuracy", "method", "optimistic").set_axis(["honest", "papers"], axis=1)


def _covered(seed, n, effect, shares, per_subject, options):
    """Whether each interval holds what the model trained on all n samples scores on 2,000 fresh subjects."""
    rng = np.random.default_rng(seed)
    subject = np.r_[np.arange(n) // per_subject, n + np.arange(2000)]
    y = np.resize(np.repeat(np.arange(len(shares)), shares), subject.max() + 1)[subject]
    values = rng.standard_normal((subject.max() + 1, 500), "f4")[subject] * 0.8
    values += rng.standard_normal(values.shape, "f4") * 0.6
    values[:, :10] += effect * (y[:, None] == np.arange(10) % len(shares))
    adata = annotated(values, y)
    adata.obs = adata.obs.assign(subject=subject, split=np.where(np.arange(len(y)) < n, "train", "test"))
    row = _evaluated(adata[:n].copy(), n_genes=10, **options).iloc[0]
    fresh = _evaluated(adata, n_genes=10, cv="split").iloc[0]
    return {
        name: row[f"{name}_low"] <= fresh[name] <= row[f"{name}_high"]
        for name in ("accuracy", "balanced_accuracy", "auc")
    }


def coverage(n_seeds=200):
    designs = {
        "5-fold, 60 samples": (60, (1, 1), 1, {}),
        "5-fold, 200 samples": (200, (1, 1), 1, {}),
        "5-fold, 3 to 1": (80, (3, 1), 1, {}),
        "5-fold, 3 classes": (90, (1, 1, 1), 1, {}),
        "5-fold, 30 subjects x 4": (120, (1, 1), 4, {}),
        "5 x 5-fold": (60, (1, 1), 1, {"n_repeats": 5}),
        "leave-one-out": (40, (1, 1), 1, {"cv": "loo"}),
        "bootstrap": (60, (1, 1), 1, {"cv": "bootstrap", "n_repeats": 25}),
    }
    rows = {}
    for name, (n, *design) in designs.items():
        runs = Parallel(-1)(
            delayed(_covered)(seed, n, effect, *design) for effect in EFFECTS for seed in range(n_seeds)
        )
        by_effect = pd.DataFrame(runs).groupby(np.repeat(EFFECTS, n_seeds)).mean()
        rows[name] = pd.concat([by_effect["accuracy"].add_prefix("accuracy, effect "), by_effect.mean()])
    return pd.DataFrame(rows).T


def random_people(n_seeds=20):
    adata, rows = public("rnaseq_tb"), []
    for seed in range(n_seeds):
        adata.obs["label"] = np.random.default_rng(seed).permutation(np.arange(31) % 2)[
            adata.obs["individual"].cat.codes
        ]
        runs = {"default": {}, "subject=False": {"subject": False}}
        rows.append({name: _evaluated(adata, **options)["balanced_accuracy"].item() for name, options in runs.items()})
    return pd.DataFrame(rows).mean().to_frame("balanced accuracy")


if __name__ == "__main__":
    for table in (noise, random_people, coverage):
        print(table().round(2).to_markdown(), end="\n\n", flush=True)
