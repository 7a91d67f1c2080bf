"""The leak guard, through evaluate, the saved panel and the report."""

from importlib.util import find_spec

import anndata as ad
import numpy as np
import pytest
from simulated import annotated, counts, logs

import roughgenes as rg

pytestmark = pytest.mark.filterwarnings("ignore::roughgenes.selectors.NoSignalWarning")
REFUSED = "derived from the labels"


@pytest.fixture
def noise():
    adata = annotated(*logs(p=2000, effect=0))
    rg.tl.select(adata, "label", n_genes=10)
    return adata


def top(adata, n):
    return list(adata.var["snr"].nlargest(n).index)


def others(adata, n):
    return list(adata.var["snr"].nsmallest(n).index)


@pytest.mark.parametrize(
    "genes",
    [
        lambda adata: [*rg.get.panel(adata).index, *others(adata, 1)],
        lambda adata: [*rg.get.panel(adata).index, *others(adata, 12)],
        lambda adata: top(adata, 40) + others(adata, 20),
        lambda adata: top(adata, 30)[::3],
        lambda adata: top(adata, 1200),
    ],
)
@pytest.mark.parametrize("as_subset", [True, False])
def test_mostly_picked_genes_are_refused_by_all_three_after_a_second_select(noise, genes, as_subset, tmp_path):
    adata, options = (noise[:, genes(noise)].copy(), {}) if as_subset else (noise, {"mask_var": genes(noise)})
    for _ in range(2):
        rg.tl.select(adata, "label", n_genes=5, **options)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    adata = ad.read_h5ad(tmp_path / "saved.h5ad")
    with pytest.raises(ValueError, match=REFUSED):
        rg.tl.evaluate(adata, "label", **options)
    with pytest.raises(ValueError, match=REFUSED):
        rg.Panel.from_adata(adata)


def test_renamed_genes_and_corrected_labels_do_not_hide_a_leak(noise):
    subset = noise[:, top(noise, 20)].copy()
    subset.var_names = [f"SYMBOL{i}" for i in range(20)]
    subset.obs["corrected"] = np.where(np.arange(60) < 3, "class0", subset.obs["label"])
    with pytest.raises(ValueError, match=REFUSED):
        rg.tl.evaluate(subset, "corrected")


def test_the_genes_that_the_folds_chose_are_picked_too():
    adata = annotated(*logs(p=2000, effect=0))
    rg.tl.evaluate(adata, "label", n_genes=10)
    with pytest.raises(ValueError, match=f"frequency table.*{REFUSED}"):
        rg.tl.evaluate(adata, "label", mask_var=rg.get.frequency(adata)["gene"][:8].tolist())


@pytest.mark.skipif(not find_spec("scanpy"), reason="needs the docs extra")
@pytest.mark.parametrize("n_listed", [None, 25])
def test_scanpys_markers_are_picked_genes(n_listed):
    import scanpy as sc

    adata = annotated(*logs(p=2000, effect=0, k=3))
    sc.tl.rank_genes_groups(adata, "label", n_genes=n_listed, key_added="markers")
    markers = sc.get.rank_genes_groups_df(adata, None, key="markers").groupby("group", observed=True).head(5)["names"]
    for object_, options in [(adata, {"mask_var": markers.tolist()}), (adata[:, markers.unique()].copy(), {})]:
        with pytest.raises(ValueError, match=rf"uns\['markers'\].*{REFUSED}"):
            rg.tl.evaluate(object_, "label", **options)
    assert rg.tl.evaluate(adata, "label", n_genes=3, copy=True).uns["roughgenes_evaluation"]


@pytest.mark.parametrize("argument", ["include", "mask_var"])
def test_a_list_named_beforehand_is_no_leak(argument):
    X, y = logs(p=2000, effect=2.5)
    X[:, 1000:] *= 2  # so that the markers are not simply the most variable genes
    adata = annotated(X, y)
    signature = {argument: [f"g{i}" for i in range(6)], "n_genes": 6}
    late = rg.tl.select(adata, "label", copy=True)
    with pytest.raises(ValueError, match="prespecified=True"):
        rg.tl.evaluate(late, "label", **signature)
    rg.tl.select(late, "label", prespecified=True, **signature)
    rg.tl.select(adata, "label", **signature)
    rg.tl.select(adata, "label", key_added="free")
    for one in (adata, late):
        rg.tl.evaluate(one, "label", **signature)
        assert rg.get.evaluation(one)["accuracy"].item() > 0.9
        assert len(rg.Panel.from_adata(one).genes) == 6


@pytest.mark.parametrize("n_kept", [40, 60, 500])
def test_a_filter_on_variance_is_no_leak_even_if_it_keeps_the_markers(n_kept):
    adata = annotated(*logs(p=2000, n_signal=50, effect=4))
    rg.tl.select(adata, "label")
    variable = np.argsort(-adata.X.var(0))[:n_kept]
    for object_, options in [(adata, {"mask_var": variable}), (adata[:, variable].copy(), {})]:
        rg.tl.evaluate(object_, "label", **options)
        assert rg.get.evaluation(object_)["accuracy"].item() == 1


def test_a_filter_on_expression_and_a_random_list_are_no_leak():
    adata = annotated(*counts(p=3000, level=0, n=100))
    rg.tl.select(adata, "label")
    rng = np.random.default_rng(0)
    masks = [adata.X.mean(0) > cut for cut in (0.5, 2, 20)] + [rng.choice(3000, n, False) for n in (10, 50, 400)]
    for mask in masks:
        assert rg.tl.evaluate(adata, "label", mask_var=mask, copy=True).uns["roughgenes_evaluation"]


def test_genes_picked_by_survival_are_picked_by_its_events():
    X, y = logs(p=1000, effect=0)
    adata = annotated(X, y, months=np.random.default_rng(0).exponential(size=60), died=y)
    rg.tl.select(adata, rg.Survival("months", "died"), n_genes=10)
    with pytest.raises(ValueError, match=REFUSED):
        rg.tl.evaluate(adata, "label", mask_var="reduct")


def test_a_signature_of_picked_genes_is_refused_by_its_name():
    adata = rg.tl.select(annotated(*logs()), "label", n_genes=4, copy=True)
    with pytest.raises(ValueError, match="The signature 'ours' holds"):
        rg.tl.evaluate(adata, "label", signatures={"ours": rg.get.panel(adata).index})
