import numpy as np
import plain
import pytest
from scipy import sparse, stats
from simulated import annotated, logs

import roughgenes as rg
from roughgenes._stats import relief as relief_module
from roughgenes._stats.relief import relief

pytestmark = pytest.mark.filterwarnings("ignore::roughgenes.selectors.NoSignalWarning")
CLOSE = {"rtol": 1e-4, "atol": 1e-6}


@pytest.fixture(params=[(2, "smooth"), (4, "smooth"), (2, "tied"), (3, "tied")], ids=str)
def case(request):
    k, texture = request.param
    X, y = logs(k, n=47, p=150, k=k)
    X = X - 7.5
    return (X if texture == "smooth" else np.round(X * 2) * (np.abs(X) > 1) / 2), y


@pytest.fixture(params=[np.asarray, lambda X: X.astype(float), sparse.csr_matrix], ids=["float32", "float64", "csr"])
def contain(request):
    return request.param


def scored(X, y, weight):
    adata = annotated(X, y)
    rg.tl.distinctiveness(adata, "label", weight=weight, normalize=None)
    return adata.var["distinctiveness"].to_numpy()


def test_snr_and_d_score(case, contain):
    X, y = case
    adata = annotated(contain(X), y)
    rg.tl.snr(adata, "label")
    np.testing.assert_allclose(adata.var["snr"], plain.snr(X, y), **CLOSE)
    np.testing.assert_allclose(scored(contain(X), y, "d_score"), plain.d_score(X, y), **CLOSE)


def test_rank_weights_equal_scipy(case, contain):
    X, y = case
    groups = [X[y == c].astype(float) for c in np.unique(y)]
    if len(groups) == 2:
        auc = stats.mannwhitneyu(*groups).statistic / (len(groups[0]) * len(groups[1]))
        expected = np.maximum(auc, 1 - auc)
    else:
        expected = stats.kruskal(*groups).statistic
    np.testing.assert_allclose(scored(contain(X), y, "wilcoxon"), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("n", "k"), [(47, 2), (700, 2), (90, 5)])
def test_information_equals_scikit_learn(n, k, contain):
    X, y = logs(n=n, p=70, k=k)
    X = X.round(1)
    codes = plain.thirds(X)
    shared = plain.information(codes, y)
    total = np.array([plain.bits(gene) for gene in codes.T]) + plain.bits(y)
    np.testing.assert_allclose(scored(contain(X), y, "mutual_info"), shared, **CLOSE)
    np.testing.assert_allclose(scored(contain(X), y, "symmetric_uncertainty"), 2 * shared / total, **CLOSE)


def test_a_gene_that_is_mostly_at_its_maximum_keeps_its_information():
    y = np.repeat([0, 1], [4, 16])
    assert scored(y[:, None].astype("f4"), y, "mutual_info")[0] == pytest.approx(plain.bits(y))


@pytest.mark.parametrize(("k", "n_neighbors", "p"), [(2, 1, 30), (2, 10, 1500), (3, 10, 70), (7, 10, 30)])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_relief(k, n_neighbors, p, in_blocks, monkeypatch):
    if in_blocks:
        monkeypatch.setattr(relief_module, "_DISTANCES_IN_MEMORY", 0)
        monkeypatch.setattr(relief_module, "_DISTANCES_IN_BLOCK", 0)
    X, y = logs(n=71, p=p, k=k)
    found = relief(X, X.min(0).astype(float), np.ptp(X.astype(float), axis=0), y, n_neighbors)
    np.testing.assert_allclose(found, plain.relief(X, y, n_neighbors), atol=1e-6)


def test_relief_with_tied_distances_ignores_the_order_of_samples():
    rng = np.random.default_rng(0)
    X, y, order = rng.integers(0, 2, (50, 6)).astype("f4"), np.arange(50) % 2, rng.permutation(50)
    first, second = (relief(X[rows], np.zeros(6), np.ones(6), y[rows], 3) for rows in (np.arange(50), order))
    np.testing.assert_allclose(first, second, atol=1e-7)


def test_independence_across_tiles(contain):
    X, y = logs(n=30, p=1200)
    X = (X - 7.5) * (np.abs(X - 7.5) > 0.5)
    X[:, 1100], X[:, 7] = -X[:, 2], 3
    adata = annotated(contain(X), y)
    rg.tl.independence(adata, "label")
    var = adata.var.drop("g7")
    expected = plain.independence(np.delete(X, 7, axis=1), var["distinctiveness"].to_numpy())
    np.testing.assert_allclose(var["independence"], expected, **CLOSE)
    np.testing.assert_allclose(var["score"], expected * var["distinctiveness"], **CLOSE)
    assert var.loc["g1100", "independence"] == pytest.approx(np.exp(-1), abs=1e-5)
    assert adata.var.loc["g7", ["independence", "score"]].tolist() == [0, 0]


def test_a_large_offset_costs_no_precision():
    X, y = logs(n=200)
    X = X + np.float32(1e6)
    adata = annotated(X, y)
    rg.tl.select(adata, "label", method="snr")
    np.testing.assert_allclose(adata.var["snr"], plain.snr(X, y), rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(
        adata.var["independence"], plain.independence(X, adata.var["distinctiveness"].to_numpy()), **CLOSE
    )


def test_constant_and_perfect_genes(contain):
    X, y = logs(k=3)
    X[:, 10], X[:, 11] = 0.1, 0.3 * (y == 1)
    adata = annotated(contain(X), y)
    rg.tl.snr(adata, "label")
    assert adata.var["snr"].iloc[10] == 0
    assert adata.var["snr"].argmax() == 11
    assert np.isfinite(adata.var["snr"]).all()


@pytest.mark.parametrize(
    ("name", "bands", "best"),
    [
        ("prostate", [6976, 5156, 411, 49, 8], "37639_at"),
        ("leukemia", [4299, 2051, 587, 143, 49], "X95735_at"),
        ("colon", [1293, 541, 145, 20, 1], None),
        ("lung", [1871, 911, 97, 1, 0], None),
    ],
)
def test_snr_bands_of_the_public_sets(public, name, bands, best):
    adata = public(name)
    rg.tl.snr(adata, "label")
    assert np.histogram(adata.var["snr"], [0, 0.2, 0.4, 0.6, 0.8, np.inf])[0].tolist() == bands
    assert best in (None, adata.var["snr"].idxmax())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_among_many_samples_select_measures_likely_partners_and_says_so(container):
    rng = np.random.default_rng(0)
    X, y = logs(n=12_000, p=120, k=3)
    X[:, 60:] += X[:, :60] * rng.uniform(0.2, 2, 60)
    adata = annotated(container(X), y)
    rg.tl.select(adata, "label", n_genes=3)
    rg.tl.independence(adata, "label", key_added="exact")
    exact = plain.independence(X, adata.var["distinctiveness"].to_numpy())
    np.testing.assert_allclose(adata.var["exact_independence"], exact, atol=1e-5)
    excess = adata.var["independence"].to_numpy() - exact
    assert excess.min() > -1e-6
    assert 1e-4 < excess.max() < 0.03
    assert excess[exact < 0.9].max() < 1e-6
    assert "3,000 of the 12,000 samples" in adata.uns["roughgenes"]["notes"][-1]
    shuffled = rg.tl.select(adata[rng.permutation(12_000)], "label", n_genes=3, copy=True)
    np.testing.assert_allclose(shuffled.var["independence"], adata.var["independence"], atol=1e-6)
