"""One fold: everything is fitted on its training part, and only then meets the test part."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn import config_context
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from .._core.progress import tracked
from .._core.threads import serial_blas, serial_openmp, threads
from .._gate import Data
from .lda import ShrunkenLDA
from .methods import Method
from .splits import Split

Panels = list[list[np.ndarray]]  # by method and size


class Fold(NamedTuple):
    panels: list[np.ndarray]  # by method and size
    predicted: np.ndarray  # (method, size, classifier) x test samples
    scores: np.ndarray  # the same x classes


@contextmanager
def _naming_failures(where: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{where} failed: {error}") from error


def training_part(data: Data, rows: np.ndarray) -> Data:
    train = data.take(rows)
    if train.subjects is None and len(np.unique(rows)) < len(rows):  # a bootstrap's copies are not new evidence
        return replace(train, subjects=rows)
    return train


def _classify(classifier: Any, train: np.ndarray, y: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The predicted classes, and a score for each class that rises with belief in it."""
    if not train.shape[1]:
        prior = np.bincount(y) / len(y)
        return np.full(len(test), prior.argmax()), np.tile(prior, (len(test), 1))
    model = clone(classifier).fit(train, y)
    if isinstance(model, ShrunkenLDA):  # its probabilities round to 1, and the AUC would see ties
        scores = model.class_scores(test)
        return scores.argmax(1), scores - np.logaddexp.reduce(scores, axis=1, keepdims=True) if y.max() > 1 else scores
    predicted = model.predict(test)
    if hasattr(model, "predict_proba"):
        return predicted, model.predict_proba(test)
    scores = model.decision_function(test) if hasattr(model, "decision_function") else np.eye(y.max() + 1)[predicted]
    return predicted, np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _fit_fold(
    data: Data, split: Split, name: str, methods: Sequence[Method], classifiers: Mapping[str, Any], fixed: Panels | None
) -> Fold:
    train, chosen = training_part(data, split.train), []
    for index, method in enumerate(methods):
        with _naming_failures(f"Method {method.name!r} in {name}"):
            chosen += [(method.name, genes) for genes in (method.panels(train) if fixed is None else fixed[index])]
    used = np.unique(np.concatenate([genes for _, genes in chosen]))
    known, new = train.classifier_input(used, data.take(split.test))
    if len(used):
        scaler = StandardScaler().set_output(transform="default").fit(known)
        known, new = scaler.transform(known), scaler.transform(new)
    results, done = [], {}
    for method_name, genes in chosen:
        columns = np.searchsorted(used, np.sort(genes))
        for classifier_name, classifier in classifiers.items():
            if (key := (classifier_name, columns.tobytes())) not in done:  # a short reduct serves several sizes
                with _naming_failures(f"Classifier {classifier_name!r} on the genes of {method_name!r} in {name}"):
                    done[key] = _classify(classifier, known[:, columns], train.y, new[:, columns])
            results.append(done[key])
    predicted, scores = zip(*results, strict=True)
    return Fold([genes for _, genes in chosen], np.array(predicted, np.int32), np.array(scores, np.float32))


def _run_fold(n_threads: int | None, *arguments: Any) -> Fold:
    with threads(n_threads), serial_blas(), serial_openmp(), config_context(assume_finite=True):
        return _fit_fold(*arguments)


def run_folds(
    data: Data,
    splits: Sequence[Split],
    methods: Sequence[Method],
    classifiers: Mapping[str, Any],
    *,
    select_on_all: bool,
    n_jobs: int | None,
) -> list[Fold]:
    """`select_on_all` is the papers' protocol: the test samples take part in choosing the genes."""
    fixed = [method.panels(data) for method in methods] if select_on_all else None
    n_workers = n_jobs if data.screen is None else 1  # limma runs in R, which has one thread
    n_threads = 1 if effective_n_jobs(n_workers) > 1 else n_jobs
    bare = replace(data)  # without what was worked out from all samples
    jobs = (
        delayed(_run_fold)(n_threads, bare, split, f"fold {number}", methods, classifiers, fixed)
        for number, split in enumerate(splits, 1)
    )
    return list(tracked(Parallel(n_workers, return_as="generator")(jobs), "Folds", len(splits), quiet_seconds=1))
