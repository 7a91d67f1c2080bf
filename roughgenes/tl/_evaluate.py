"""Estimate how well methods' panels classify new samples."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adata.inputs import Subject, names_list, obs_column, read_data, subject_column
from .._adata.provenance import refuse_derived
from .._adata.records import EVALUATION, check_key, storable, store, target
from .._core.checks import check_choice, check_count, listing
from .._core.progress import tracked
from .._core.threads import threads
from .._gate import Data, gene_positions
from ..evaluation.classifiers import make_classifier
from ..evaluation.folds import run_folds
from ..evaluation.methods import ALL_GENES, Method
from ..evaluation.splits import SCHEMES, fixed_split, make_splits
from ..evaluation.summary import frequency_table, resampling_of, summary_table
from ..scores.permutations import shuffled_labels
from ..selectors import METHODS, Selector, by_name

_METHOD_NAMES = {kind: name for name, kind in METHODS.items()}


def _named(items: Any, make: Callable[[str], Any], needs: str, what: str) -> dict[str, Any]:
    """Estimators by name, from names, estimators, or a mapping of either."""
    if not isinstance(items, Mapping):
        pairs = {}
        for item in [items] if isinstance(items, str) or hasattr(items, "fit") else items:
            name = item if isinstance(item, str) else _METHOD_NAMES.get(type(item), type(item).__name__)
            if name in pairs:
                raise ValueError(f"Two {what} are called {name!r}. Pass a dict that gives each its own name.")
            pairs[name] = item
        items = pairs
    if odd := [name for name, item in items.items() if not isinstance(item, str) and not hasattr(item, needs)]:
        raise ValueError(f"{what} must be names or scikit-learn estimators with {needs}(); got {listing(odd)}.")
    if not items:
        raise ValueError(f"{what} is empty.")
    return {str(name): make(item) if isinstance(item, str) else item for name, item in items.items()}


def _methods(methods: Any, n_genes: Any, params: dict[str, Any], random_state: int | None) -> list[Method]:
    def make(name: str) -> Selector | None:
        check_choice("method", name, [*METHODS, ALL_GENES])
        return None if name == ALL_GENES else by_name(name, random_state=random_state)

    sizes = tuple(dict.fromkeys(names_list(n_genes))) or (None,)
    for size in set(sizes) - {None}:
        check_count("n_genes", size)
    selectors = _named(methods, make, "get_support", "methods")
    known = {name: list(one.get_params()) if isinstance(one, Selector) else [] for name, one in selectors.items()}
    for parameter, value in params.items():
        check_choice("parameter of these methods:", parameter, sorted(set().union(*known.values())))
        selectors |= {
            name: replace(selectors[name], **{parameter: value}) for name in known if parameter in known[name]
        }
    return [Method.of(name, selector, sizes) for name, selector in selectors.items()]


def _refuse_derived_genes(adata: AnnData, groupby: str, data: Data, methods: Sequence[Method]) -> None:
    everything, ids = np.arange(adata.n_vars), adata.var_names
    allowed = everything if data.mask is None else everything[data.mask]
    refuse_derived(adata, groupby, allowed, "The object" if data.mask is None else "mask_var")
    for selector in (method.selector for method in methods if isinstance(method.selector, Selector)):
        refuse_derived(adata, groupby, gene_positions(selector.include, ids, len(ids), "include"), "include")
        if len(excluded := gene_positions(selector.exclude, ids, len(ids), "exclude")):
            refuse_derived(adata, groupby, np.setdiff1d(allowed, excluded), "What exclude leaves")


def _resolved_cv(adata: AnnData, cv: Any, rows: np.ndarray) -> tuple[Any, str]:
    """What `make_splits` takes, and its name for the record."""
    if isinstance(cv, str):
        if cv not in SCHEMES and cv not in adata.obs.columns:
            raise ValueError(f"cv={cv!r} is neither 'loo', 'bootstrap' nor a column of obs with 'train' and 'test'.")
        return (cv, cv) if cv in SCHEMES else (fixed_split(obs_column(adata, cv, "cv")[rows]), f"column {cv}")
    if np.isscalar(cv) or hasattr(cv, "split"):
        return cv, f"{cv!s}-fold" if np.isscalar(cv) else type(cv).__name__
    if not rows.all():
        raise ValueError("With ready-made splits, every sample needs a label: drop the others first.")
    return list(cv), "given splits"


def evaluate(
    adata: AnnData,
    groupby: str,
    *,
    methods: Any = "panel",
    n_genes: int | Sequence[int | None] | None = None,
    classifiers: Any = "lda",
    cv: Any = 5,
    n_repeats: int | None = None,
    subject: Subject = None,
    protocol: str = "honest",
    n_permutations: int = 0,
    classes: Sequence[Any] | None = None,
    covariates: str | Sequence[str] | None = None,
    include: Any = None,
    exclude: Any = None,
    candidates: str | None = None,
    normalize: str | None = "auto",
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    **params: Any,
) -> AnnData | None:
    """Estimate how well each method's panels classify new samples, all on the same splits.

    Normalising, imputing, removing covariates, selecting, choosing the size and scaling all happen inside each
    training part. Genes that this package has picked by the same labels are refused as a mask, list or subset.

    Parameters
    ----------
    methods
        Names from `roughgenes.selectors.METHODS`, ``"all"`` for no selection, or scikit-learn selectors;
        a dict gives them names.
    n_genes
        One or several panel sizes. None lets the method choose in each fold.
    classifiers
        ``"lda"`` (that of a saved panel), ``"knn"``, ``"svm"``, ``"naive_bayes"``, ``"tree"``, or any estimators.
    cv
        A number of stratified folds, ``"loo"``, ``"bootstrap"`` (out-of-bag), a column of ``obs`` with ``"train"``
        and ``"test"``, a scikit-learn splitter, or (train, test) pairs.
    n_repeats
        Of the folds (default 1) or the bootstrap (default 50).
    protocol
        ``"papers"`` chooses the genes on all samples first. Its results are too good, and marked ``optimistic``.
    n_permutations
        Repeat everything on this many shuffles of the labels, for a ``p_value`` of the balanced accuracy.
    n_jobs
        Folds at once, through joblib. None runs one after another, each on every core, unless
        ``joblib.parallel_config`` says otherwise.
    params
        Parameters for the methods that have them, such as ``radius``. See `select` for all others.

    Returns
    -------
    None, or the copy. ``uns["roughgenes_evaluation"]`` gains the results; read them with
    `roughgenes.get.evaluation` and its neighbours.
    """
    check_key(key_added)
    check_choice("protocol", protocol, ["honest", "papers"])
    check_count("n_permutations", n_permutations, 0)
    listed = {name: genes for name, genes in [("include", include), ("exclude", exclude)] if genes is not None}
    plans = _methods(methods, n_genes, params | listed, random_state)
    judges = _named(classifiers, lambda name: make_classifier(name, random_state), "predict", "classifiers")
    inputs: dict[str, Any] = {"classes": classes, "covariates": names_list(covariates) or None, "layer": layer}
    inputs |= {"subject": subject_column(adata, groupby, subject), "normalize": normalize, "candidates": candidates}

    def run(data: Data) -> tuple[Any, ...]:
        splits = make_splits(data, cv, n_repeats, random_state)
        folds = run_folds(data, splits, plans, judges, select_on_all=protocol == "papers", n_jobs=n_jobs)
        return splits, folds, summary_table(data, splits, folds, plans, list(judges))

    with threads(n_jobs):
        data, rows = read_data(adata, groupby, mask_var=mask_var, **inputs)
        cv, scheme = _resolved_cv(adata, cv, rows)
        for plan in plans:
            plan.check(data)
        if protocol == "honest":
            _refuse_derived_genes(adata, groupby, data, plans)
        splits, folds, table = run(data)
        rng, as_good = np.random.default_rng(random_state), np.ones(len(table))
        for _ in tracked(range(n_permutations), "Permutations", n_permutations):
            shuffled = run(replace(data, y=shuffled_labels(data.y, data.subjects, rng)))[2]
            as_good += (shuffled["balanced_accuracy"] >= table["balanced_accuracy"]).to_numpy()
    if n_permutations:
        table["p_value"] = as_good / (n_permutations + 1)
    if protocol == "papers":
        warnings.warn(
            "protocol='papers' chose the genes on the test samples too: the results are optimistic.", stacklevel=2
        )

    resampling, frequency = resampling_of(data, splits), frequency_table(data, folds, plans)
    frequency["gene"] = pd.Categorical(adata.var_names[frequency["column"]])
    settings = {"groupby": groupby, **inputs, "classes": data.classes, "cv": scheme, "n_splits": len(splits)}
    settings |= {"protocol": protocol, "n_permutations": n_permutations, "random_state": random_state}
    record = {
        "params": storable(settings),
        "kind": data.kind,
        "table": table,
        "frequency": frequency,
        "samples": adata.obs_names[rows].to_numpy(object),
        "tested": asdict(resampling),
        "fold": np.repeat(np.arange(1, len(splits) + 1), [len(test) for _, test in splits]),
        "predicted": np.hstack([fold.predicted for fold in folds]).astype(np.min_scalar_type(len(data.classes))),
    }
    adata = target(adata, copy)
    store(adata, EVALUATION, key_added, record)
    return adata if copy else None
