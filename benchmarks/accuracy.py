"""Whose genes classify new samples best? roughgenes beside its peers, on every h5ad file in a folder.

Each method chooses genes on the same training parts of repeated five-fold cross-validation, from the same log values.
Two fixed classifiers are fitted on those genes: a shrunken LDA and five nearest neighbours. The figure is the mean of
their balanced errors, in percent. A peer that is not installed is named and left out.
"""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import roughgenes as rg

N_FOLDS = 5
LDA_SHRINKAGE = 0.3  # of the covariances between genes
LDA_RIDGE = 1e-3  # keeps a gene without spread from making the matrix singular
R_PACKAGES = {"limma": "limma", "glmnet": "glmnet", "praznik MRMR": "praznik", "praznik JMI": "praznik"}


# A method takes the training values, their classes and the sizes, and gives the columns for each size.


def _by_roughgenes(method, values, y, sizes):
    return [rg.selectors.by_name(method, n_genes=size).fit(values, y).order_ for size in sizes]


def _starts(ranking, sizes):
    return [ranking[:size] for size in sizes]


def _by_random_forest(values, y, sizes):
    forest = RandomForestClassifier(500, n_jobs=-1, random_state=0).fit(values, y)
    return _starts(np.argsort(-forest.feature_importances_, kind="stable"), sizes)


def _by_svm_rfe(values, y, sizes):
    """A tenth of all genes goes in each step down to the last hundred, and then one at a time."""
    values = StandardScaler().fit_transform(values)
    n_last = min(values.shape[1], max(100, *sizes))
    last = RFE(SVC(kernel="linear"), n_features_to_select=n_last, step=0.1).fit(values, y).get_support(indices=True)
    ranks = RFE(SVC(kernel="linear"), n_features_to_select=1).fit(values[:, last], y).ranking_
    return _starts(last[np.argsort(ranks)], sizes)


def _by_relief(values, y, sizes):
    from fast_select import ReliefF

    weights = ReliefF(max(sizes), n_neighbors=10, backend="cpu").fit(values, y).feature_importances_
    return _starts(np.argsort(-weights, kind="stable"), sizes)


def _in_r(peer, values, y, sizes):
    with tempfile.TemporaryDirectory() as folder:
        values.astype("f8").tofile(Path(folder, "x"))
        y.astype("i4").tofile(Path(folder, "y"))
        numbers = map(str, [*values.shape, max(sizes)])
        command = ["Rscript", Path(__file__).with_name("rank_genes.R"), peer, folder, *numbers]
        return _starts(np.array(subprocess.check_output(command, text=True).split(), int), sizes)


PEERS = {
    **{peer: partial(_in_r, peer) for peer in R_PACKAGES},
    "random forest": _by_random_forest,
    "SVM-RFE": _by_svm_rfe,
    "ReliefF": _by_relief,
}


def is_installed(peer):
    if peer in R_PACKAGES:
        question = ["Rscript", "-e", f"library({R_PACKAGES[peer]})"]
        return bool(shutil.which("Rscript")) and subprocess.run(question, capture_output=True).returncode == 0
    return peer != "ReliefF" or find_spec("fast_select") is not None


def _lda(train, y, test):
    """With equal priors, which scikit-learn's would also apply to the pooled covariance."""
    classes, codes = np.unique(y, return_inverse=True)
    means = pd.DataFrame(train).groupby(codes).mean().to_numpy()
    covariance = np.atleast_2d(np.cov((train - means[codes]).T, ddof=len(classes)))
    diagonal = np.diag(LDA_SHRINKAGE * np.diag(covariance) + LDA_RIDGE)
    precision = np.linalg.inv((1 - LDA_SHRINKAGE) * covariance + diagonal)
    offsets = test[:, None] - means
    return classes[np.einsum("sci,ij,scj->sc", offsets, precision, offsets).argmin(1)]


def _neighbours(train, y, test):
    return KNeighborsClassifier(5, weights="distance").fit(train, y).predict(test)


def log_values(adata):
    """Log CPM of counts, arcsinh of intensities, or the logs as given. No label is read."""
    values = np.asarray(adata.X.toarray() if sparse.issparse(adata.X) else adata.X, float)
    kind = rg.pp.Normalizer().fit(values).kind_
    if kind == "counts":
        return np.log2(1 + 1e6 * values / np.maximum(np.nansum(values, 1, keepdims=True), 1))
    return np.arcsinh(2 * values / np.nanmedian(np.abs(values))) if kind == "intensities" else values


def balanced_errors(adata, methods, options):
    """By method and size."""
    values = log_values(adata)
    y = adata.obs[options.groupby].astype("category").cat.codes.to_numpy()
    subjects = next((adata.obs[name].to_numpy() for name in options.subject if name in adata.obs), None)
    splitter = StratifiedKFold if subjects is None else StratifiedGroupKFold
    truth, calls = [], defaultdict(list)
    for seed in range(options.repeats):
        for train, test in splitter(N_FOLDS, shuffle=True, random_state=seed).split(values, y, subjects):
            filled = SimpleImputer(keep_empty_features=True).fit(values[train]).transform(values)
            truth.extend(y[test])
            for name, choose in methods.items():
                for size, genes in zip(options.sizes, choose(filled[train], y[train], options.sizes), strict=True):
                    for classify in (_lda, _neighbours):
                        calls[name, size, classify.__name__].extend(_calls(classify, filled[:, genes], y, train, test))
    errors = pd.Series({key: 100 * (1 - balanced_accuracy_score(truth, called)) for key, called in calls.items()})
    return errors.rename_axis(["method", "genes", "classifier"]).groupby(["method", "genes"]).mean()


def _calls(classify, values, y, train, test):
    if not values.shape[1]:
        return np.zeros(len(test), int)  # one class for all, which scores as a guess does
    scaled = StandardScaler().fit(values[train]).transform(values)
    return classify(scaled[train], y[train], scaled[test])


def _options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="of h5ad files with samples in rows")
    parser.add_argument("--sets", nargs="+", help="only these files, without .h5ad")
    parser.add_argument("--groupby", default="label", help="the column of classes (default: label)")
    parser.add_argument(
        "--subject",
        nargs="+",
        default=["individual", "donor"],
        help="the first of these columns that a set has keeps its samples together (default: individual donor)",
    )
    parser.add_argument("--methods", nargs="+", default=["panel"], choices=rg.selectors.METHODS, help="ours")
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[2, 3, 5, 10, 20], help="default: 2 3 5 10 20")
    parser.add_argument("--repeats", type=int, default=4, help="of the five folds (default: 4)")
    return parser.parse_args()


def main():
    options = _options()
    warnings.simplefilter("ignore")
    logging.getLogger("roughgenes").setLevel("ERROR")
    peers = {peer: PEERS[peer] for peer in options.peers if is_installed(peer)}
    if absent := [peer for peer in options.peers if peer not in peers]:
        print(f"Not installed, and left out: {', '.join(absent)}", file=sys.stderr)
    methods = {method: partial(_by_roughgenes, method) for method in options.methods} | peers

    errors = {}
    for name in options.sets or sorted(path.stem for path in options.folder.glob("*.h5ad")):
        adata = ad.read_h5ad(options.folder / f"{name}.h5ad")
        if options.groupby not in adata.obs:
            print(f"{name}: no column {options.groupby!r}, left out", file=sys.stderr)
            continue
        print(f"{name}: {adata.n_obs} samples x {adata.n_vars} genes", file=sys.stderr)
        errors[name] = balanced_errors(adata[adata.obs[options.groupby].notna()], methods, options)
    if not errors:
        sys.exit(f"{options.folder} has no h5ad file with the column {options.groupby!r}.")

    table = pd.concat(errors, names=["set"]).rename("error").reset_index()
    by_size = table.pivot_table("error", "method", "genes")
    by_size["mean"] = by_size.mean(axis=1)
    print(table.pivot_table("error", "set", "method").round(1).to_string(), end="\n\n")
    print(by_size.sort_values("mean").round(1).to_string(), end="\n\n")
    if peers:
        best = by_size.loc[list(peers), "mean"].idxmin()
        for method in options.methods:
            ratio = by_size.loc[method, "mean"] / by_size.loc[best, "mean"]
            print(f"{method}: {ratio:.3f} times the error of the best peer, {best}")


if __name__ == "__main__":
    main()
