"""The intervals and tests of an evaluation, against their documented formulas worked with SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from simulated import annotated, logs
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import roughgenes as rg

pytestmark = pytest.mark.filterwarnings("ignore::roughgenes.selectors.NoSignalWarning")


def wilson(share, size, df, side):
    """The share from which the observed one lies t standard errors away."""
    t = stats.t.ppf(0.975, df)
    bracket = (1e-12, share) if side < 0 else (share, 1 - 1e-12)
    return optimize.brentq(lambda true: abs(true - share) - t * np.sqrt(true * (1 - true) / size), *bracket)


def evaluated(adata, **options):
    rg.tl.evaluate(adata, "label", **{"n_genes": 5, **options})
    return rg.get.evaluation(adata).iloc[0]


@pytest.mark.parametrize(("metric", "variance"), [("accuracy", 1), ("balanced_accuracy", 1), ("auc", 1.5)])
@pytest.mark.parametrize(("cv", "n_repeats", "left_out"), [(5, 1, 1 / 5), (3, 2, 1 / 3), ("loo", 1, 1 / 60)])
def test_an_interval_follows_its_formula(metric, variance, cv, n_repeats, left_out):
    row = evaluated(annotated(*logs(p=300, effect=0.8, n_signal=12)), cv=cv, n_repeats=n_repeats)
    assert 0.55 < row[metric] < 0.99 and row["stability"] < 0.99
    dependence = 0.32 / np.sqrt(max(left_out, 1 / 40))
    size = 1 / (1 / (60 * n_repeats) + dependence / (60 * (1 - left_out))) / variance
    learning = 4 * (1 - row["stability"]) * np.log(1 / (1 - left_out))
    hoped = 0.5 + special.expit(special.logit(2 * row[metric] - 1) + learning) / 2
    assert row[f"{metric}_low"] == pytest.approx(wilson(row[metric], size, 59, -1))
    assert row[f"{metric}_high"] == pytest.approx(wilson(hoped, size, 59, 1))


def test_a_bootstraps_interval_counts_each_training_sample_once():
    adata = annotated(*logs(p=300, effect=0.8, n_signal=12))
    row = evaluated(adata, cv="bootstrap", n_repeats=8)
    n_predictions = len(rg.get.predictions(adata))
    n_train = 60 - n_predictions / 8
    size = 1 / (1 / n_predictions + 0.32 / np.sqrt(1 - n_train / 60) / n_train)
    assert row["accuracy_low"] == pytest.approx(wilson(row["accuracy"], size, 59, -1))


def test_unequal_classes_widen_the_interval_of_the_balanced_accuracy():
    X, _ = logs(n=200, effect=0)
    y = np.arange(200) % 10 < 2
    X[:, :6] += y[:, None]
    row = evaluated(annotated(X, y, split=np.repeat(["train", "test"], 100)), cv="split")
    assert row["accuracy_low"] == pytest.approx(wilson(row["accuracy"], 100, 99, -1))
    size = 4 / (1 / 20 + 1 / 80)  # the variance of a mean of two recalls
    assert row["balanced_accuracy_low"] == pytest.approx(wilson(row["balanced_accuracy"], size, 99, -1))
    assert row["balanced_accuracy_high"] == pytest.approx(wilson(row["balanced_accuracy"], size, 99, 1))


def test_copies_of_the_test_samples_do_not_narrow_an_interval():
    X, y = logs(n=100, effect=1)
    rows = np.r_[np.arange(60), np.repeat(np.arange(60, 100), 3)]
    once, thrice = (
        evaluated(annotated(X[some], y[some], split=np.where(some < 60, "train", "test")), cv="split")
        for some in (np.arange(100), rows)
    )
    assert thrice["accuracy_low"] == pytest.approx(once["accuracy_low"])


def test_the_leave_one_out_auc_is_that_of_the_pooled_scores():
    X, y = logs(n=40, effect=1)
    row = evaluated(annotated(X, y), methods="snr", classifiers="naive_bayes", cv="loo")
    model = make_pipeline(rg.selectors.SNR(5), StandardScaler(), GaussianNB())
    expected = roc_auc_score(y, cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")[:, 1])
    assert 0.6 < row["auc"] == pytest.approx(expected)


def test_a_comparison_on_one_split_is_close_to_the_paired_t_test():
    X, y = logs(n=460, effect=0.8)
    y = np.r_[y[:60], np.arange(400) % 2]
    X[60:] = logs(1, n=400, effect=0)[0] - logs(1, n=400, effect=0)[0].mean(0) + X.mean(0)
    X[60:, :6] += 0.8 * ((y[60:, None] == np.arange(6) % 2) - 0.5)
    adata = annotated(X, y, split=np.where(np.arange(460) < 60, "train", "test"))
    evaluated(adata, methods={"many": rg.selectors.SNR(6), "one": rg.selectors.SNR(1)}, n_genes=None, cv="split")
    correct = rg.get.predictions(adata).pivot(index="sample", columns="method", values="correct").astype(float)
    expected = stats.ttest_rel(correct["many"], correct["one"])
    row = rg.get.comparison(adata).iloc[0]
    assert [row["difference_low"], row["difference_high"]] == pytest.approx(expected.confidence_interval(), abs=0.001)
    assert np.log(row["p_value"]) == pytest.approx(np.log(expected.pvalue), rel=0.02)
