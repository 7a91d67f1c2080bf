"""The vignette on a diagnostic test runs, and what its prose claims holds."""

from test_vignettes import run  # noqa: F401


def test_diagnostic_test(run, tmp_path):  # noqa: F811
    result = run("diagnostic_test")
    assert result["pairs"].set_index("method").loc["clinical", "difference_high"] < 0
    assert all(gene.startswith("DIS") for gene in result["panel"].genes)
    assert result["clinic"].n_vars == 7
    found, expected = result["validation"].set_index("metric")["estimate"], result["expected"]
    assert 0.85 < found["specificity"] < 0.96
    assert expected.loc["sensitivity", "low"] < found["sensitivity"] < expected.loc["sensitivity", "high"]
    for name in ("discovery", "validation"):
        assert result["panel"].formula().splitlines()[-2] in (tmp_path / f"{name}.html").read_text(encoding="utf-8")
