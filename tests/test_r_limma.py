"""rg.r.limma against limma run directly, on values that reach R through a CSV file."""

import numpy as np
import pandas as pd
import pytest
from r_support import r, simulated

import roughgenes as rg

FIT = "topTable(eBayes(lmFit({}, design)), {}, Inf, sort.by = 'none')"
CONTRAST = """d <- model.matrix(~ 0 + label + batch, s)
topTable(eBayes(contrasts.fit(lmFit(y, d), c({}, 0, 0))), 1, Inf, sort.by = 'none')"""
BLOCKED = "eBayes(lmFit(y, design, block = s$who, correlation = duplicateCorrelation(y, design, block = s$who)$cons))"
BLOCKED_TABLE = f"topTable({BLOCKED}, 2, Inf, sort.by = 'none')"
TMM = "edgeR::calcNormFactors(edgeR::DGEList(y))"
TWICE_VOOMED = f"""d <- {TMM}
y <- voom(d, design, block = s$who, correlation = duplicateCorrelation(voom(d, design), design, block = s$who)$cons)
{BLOCKED_TABLE}"""


@pytest.fixture
def check(tmp_path):
    def compare(adata, formula, code, **options):
        adata.to_df().T.to_csv(tmp_path / "y.csv")
        adata.obs.to_csv(tmp_path / "s.csv")
        r(f"""library(limma); y <- as.matrix(read.csv('{tmp_path}/y.csv', row.names = 1))
        s <- read.csv('{tmp_path}/s.csv'); design <- model.matrix(~ {formula}, s)
        write.csv({{{code}}}, '{tmp_path}/table.csv')""")
        expected = pd.read_csv(tmp_path / "table.csv", index_col=0).filter(regex="^(?!label)")
        found = rg.r.limma(adata, "label", copy=True, **options).var
        pd.testing.assert_frame_equal(found.dropna(how="all"), expected, rtol=1e-6)

    return compare


@pytest.mark.parametrize(
    ("n_classes", "formula", "code", "options"),
    [
        (2, "label", FIT.format("y", 2), {}),
        (2, "I(label == 'a')", FIT.format("y", 2), {"reference": "b"}),
        (2, "label + batch + age", FIT.format("y", 2), {"covariates": ["batch", "age"]}),
        (2, "label", FIT.format("y[1:50, ]", 2), {"mask_var": np.arange(200) < 50}),
        (2, "label", BLOCKED_TABLE, {"subject": "who"}),
        (2, "label", "topTable(eBayes(lmFit(y, design), trend = TRUE), 2, Inf, sort.by = 'none')", {"trend": True}),
        (3, "label", FIT.format("y", "2:3"), {}),
        (3, "1", CONTRAST.format("0, -1, 1"), {"contrast": ("c/d", "b"), "covariates": "batch"}),
        (3, "1", CONTRAST.format("-1, .5, .5"), {"contrast": "(b + c/d)/2 - a", "covariates": "batch"}),
        (
            3,
            "1",
            CONTRAST.format("1, 0, -1"),
            {"contrast": {"a": 1, "c/d": -1}, "covariates": "batch", "reference": "b"},
        ),
    ],
)
def test_log_values(check, n_classes, formula, code, options):
    check(simulated(n_classes), formula, code, **options)


def test_counts(check):
    adata = simulated(counts=True)
    check(adata, "label + batch", FIT.format(f"voom({TMM}, design)", 2), covariates="batch")
    check(adata, "label", TWICE_VOOMED, subject="who")
    adata.obs["size_factor"] = adata.X.sum(1) * np.tile([0.5, 2], 12)
    check(adata, "label", FIT.format("voom(y, design, lib.size = s$size_factor)", 2))


def test_gaps_and_pairs(check):
    adata = simulated()
    adata.X[0, :3] = np.nan
    adata.obs["patient"] = np.arange(24) // 4  # found as the subject, and already in the design
    check(adata, "label + factor(patient)", FIT.format("y", 2), covariates="patient")


def test_intensities_give_fold_changes_in_log2():
    adata = simulated()
    adata.X = 2 ** (adata.X + 4 * (np.arange(200) < 10))
    rg.r.limma(adata, "label", normalize="intensities")
    assert adata.var["logFC"][:10].mean() == pytest.approx(1.5, abs=0.15)


@pytest.mark.parametrize("contrast", ["b - z", "b", "b -", "print(a)", ("a",), "2", "a / 0 - b"])
def test_a_wrong_contrast_is_refused(contrast):
    with pytest.raises(ValueError, match="is not a comparison of the classes 'a', 'b'"):
        rg.r.limma(simulated(), "label", contrast=contrast)


def test_a_confounded_covariate_is_refused():
    with pytest.raises(ValueError, match="wholly confounded"):
        rg.r.limma(simulated(), "label", covariates="label")


def test_an_f_test_removes_the_columns_of_a_contrast():
    adata = simulated(3)
    rg.r.limma(adata, "label", contrast="b - a")
    rg.r.limma(adata, "label")
    assert set(adata.var) == {"AveExpr", "F", "P.Value", "adj.P.Val"}


def test_significant_genes_are_candidates_but_no_mask_for_an_evaluation():
    adata = simulated()
    rg.r.limma(adata, "label", subject="who")
    significant = adata.var["adj.P.Val"] < 0.05
    with pytest.warns(UserWarning):
        rg.tl.select(adata, "label", method="snr", n_genes=100, candidates="limma", subject="who")
    assert (adata.var["reduct"] == significant).all()
    with pytest.raises(ValueError, match="derived from the labels"):
        rg.tl.evaluate(adata, "label", mask_var=significant)
