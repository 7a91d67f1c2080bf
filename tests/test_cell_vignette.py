"""The vignette on single cells runs, and what its prose claims holds."""

import os
from importlib.util import find_spec

import pytest
from test_vignettes import run  # noqa: F401

import roughgenes as rg


@pytest.mark.skipif(not find_spec("scanpy") and "CI" not in os.environ, reason="needs the docs extra")
def test_cell_markers(run):  # noqa: F811
    result = run("cell_markers")
    adata = result["adata"]
    assert rg.get.load(adata)["load"].max() <= 0.15 < rg.get.load(adata, key="free")["load"].max()
    assert rg.get.load(adata)["n_markers"].min() >= 1
    assert result["confused"][["group", "other"]].iloc[0].str.startswith("CD4").all()
    assert result["gates"].set_index("n_cells")["f_score"].loc[[8, 19]].max() < 0.2
    assert result["accuracy"][1] > result["accuracy"][0.2] > 0.4
    rg.tl.markers(adata, "louvain", n_genes=3)
    assert {"CD3D", "NKG7", "MS4A1", "CD79A", "FCGR3A", "FCER1A", "MZB1"} <= set(rg.get.markers(adata)["gene"])
