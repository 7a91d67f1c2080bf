"""The publications' figures beside ours under both protocols. docs/published.md holds the results."""

import warnings

import numpy as np
import pandas as pd
from shapes import annotated, public
from timing import best_time

import roughgenes as rg

PROTOCOLS = ("papers", "honest")
# By method: genes and accuracy on leukemia, colon, lung and prostate.
SNRS_PAPER = {
    "snrs": [(4, 97.36), (6, 82.26), (6, 85.44), (5, 91.18)],
    "nrs": [(4, 61.11), (5, 64.52), (3, 64.10), (4, 64.71)],
    "lasso": [(23, 98.61), (5, 88.71), (8, 99.45), (63, 96.08)],
    "mrmr": [(28, 89.06), (54, 79.86), (36, 84.61), (79, 92.15)],
}
GSNRS_PAPER = {
    ("trs", "knn"): (7, 93.6),
    ("trs", "tree"): (7, 95.1),
    ("gsnrs", "knn"): (6, 94.9),
    ("gsnrs", "tree"): (6, 96.5),
}
PATENT_METHODS = ["disind", "weight", "mrmr", "svm_rfe", "relief", "arco"]


def _evaluated(adata, **options):
    rg.tl.evaluate(adata, "label", n_jobs=2, **options)
    return rg.get.evaluation(adata)


def _cell(genes, percent):
    return f"{percent:.1f} ({genes:.0f})"


def gsnrs_table():
    adata, rows = public("lymphoma"), {key: {"published": _cell(*value)} for key, value in GSNRS_PAPER.items()}
    for protocol in PROTOCOLS:
        table = _evaluated(adata, methods=["trs", "gsnrs"], classifiers=["knn", "tree"], cv="loo", protocol=protocol)
        for row in table.itertuples():
            rows[row.method, row.classifier][protocol] = _cell(row.mean_genes, 100 * row.accuracy)
    return pd.DataFrame(rows).T.rename_axis(["method", "classifier"]).reset_index()


def snrs_table():
    rows = []
    for index, name in enumerate(["leukemia", "colon", "lung", "prostate"]):
        adata, paper = public(name), {method: figures[index] for method, figures in SNRS_PAPER.items()}
        methods = {
            "snrs, the paper's band": rg.selectors.SNRS(snr_band=(0.6, 0.8)),
            "snrs": "snrs",
            "nrs": "nrs",
            "snr": rg.selectors.SNR(paper["snrs"][0]),
            "lasso": rg.selectors.Lasso(paper["lasso"][0]),
            "mrmr": rg.selectors.MRMR(paper["mrmr"][0]),
            "all": "all",
        }
        paper["snrs, the paper's band"] = paper.pop("snrs")
        table = pd.DataFrame({"set": name, "published": {m: _cell(*paper[m]) if m in paper else "" for m in methods}})
        for protocol in PROTOCOLS:
            found = _evaluated(
                adata, methods=methods, classifiers=["naive_bayes", "svm", "tree"], cv=10, protocol=protocol
            )
            best = found.loc[found.groupby("method")["accuracy"].idxmax()]
            table[protocol] = {row.method: _cell(row.mean_genes, 100 * row.accuracy) for row in best.itertuples()}
        rows.append(table.rename_axis("method").reset_index())
    return pd.concat(rows)[["set", "method", "published", *PROTOCOLS]]


def patent_table(sizes=(1, 5, 10, 20, 50)):
    rows = []
    for name in ("cns", "colon", "leukemia", "carcinoma", "breast"):
        adata = public(name)
        options = {"methods": PATENT_METHODS, "n_genes": sizes, "classifiers": "svm", "n_repeats": 4}
        papers, honest = (
            _evaluated(adata, protocol=protocol, **options).set_index(["method", "n_genes"]) for protocol in PROTOCOLS
        )
        for method in PATENT_METHODS:
            selector, row = rg.selectors.METHODS[method](max(sizes)), {"set": name, "method": method}
            for size in sizes:
                row[size] = " / ".join(
                    f"{100 * table.loc[(method, size), 'accuracy']:.0f}" for table in (papers, honest)
                )
            row["AUC at 20"] = " / ".join(f"{table.loc[(method, 20), 'auc']:.2f}" for table in (papers, honest))
            row["ms"] = round(1e3 * best_time(lambda s=selector, a=adata: s.fit(a.X, a.obs["label"])))
            rows.append(row)
    return pd.DataFrame(rows)


def worked_example(n_seeds=50):
    """The patent gives no effect size; here three of the 50 features differ by 3 standard deviations."""
    rows = []
    for seed in range(n_seeds):
        values, y = np.random.default_rng(seed).normal(size=(20, 50)), np.arange(20) % 2
        values[:, :3] += 3 * y[:, None]
        for weight in ("wilcoxon", "d_score"):
            selector = rg.selectors.DisInd(3, weight=weight)
            row = {"weight": weight, "of the three, in the top three": (selector.fit(values, y).order_ < 3).sum()}
            for protocol in PROTOCOLS:
                table = _evaluated(annotated(values, y), methods=selector, classifiers="svm", protocol=protocol)
                row[f"accuracy, {protocol}"] = table["accuracy"].item()
            rows.append(row)
    return pd.DataFrame(rows).groupby("weight").mean().round(2).reset_index()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in (gsnrs_table, snrs_table, patent_table, worked_example):
        print(table().to_markdown(index=False), end="\n\n", flush=True)
