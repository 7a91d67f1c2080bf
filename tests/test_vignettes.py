"""Each vignette runs, and what its prose claims holds."""

import os
import runpy
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import roughgenes as rg

VIGNETTES = Path(__file__).resolve().parents[1] / "vignettes"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a vignette in an empty folder, and give its variables."""

    def draw_and_close(*_, **__):
        for number in plt.get_fignums():
            plt.figure(number).canvas.draw()
        plt.close("all")

    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", draw_and_close)
    with plt.rc_context():
        yield lambda name: runpy.run_path(str(VIGNETTES / f"{name}.py"))


def accuracy(adata, key=None):
    return rg.get.evaluation(adata, key=key)["balanced_accuracy"].mean()


def test_every_vignette_has_a_test_and_a_page():
    index = (VIGNETTES.parent / "docs" / "index.md").read_text(encoding="utf-8")
    for path in VIGNETTES.glob("*.py"):
        assert f"test_{path.stem}" in globals()
        assert f"vignettes/{path.stem}\n" in index


def test_first_panel(run, tmp_path):
    result = run("first_panel")
    assert accuracy(result["adata"]) > 0.8
    assert rg.Panel.load(tmp_path / "panel.json").genes == list(result["panel"].index)
    assert result["panel"].index[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_published_methods(run):
    result = run("published_methods")
    assert rg.get.panel(result["adata"], key="gsnrs")["dependency"].iloc[-1] == 1
    assert result["estimate"].loc["gsnrs", "balanced_accuracy"] < 0.95
    assert (result["estimate"]["balanced_accuracy"] > 0.6).all()


def test_comparing_methods(run):
    result = run("comparing_methods")
    assert set(result["pairs"]["other"]) == {"snr", "mrmr", "all"}
    assert accuracy(result["adata"], "honest") == pytest.approx(0.5, abs=0.1)
    assert accuracy(result["adata"], "papers") > 0.7
    assert "derived from the labels" in result["refusal"]


def test_rnaseq_counts(run, caplog):
    caplog.set_level("INFO", "roughgenes")  # so that the level which the vignette sets is undone
    adata = run("rnaseq_counts")["adata"]
    assert adata.uns["roughgenes"]["kind"] == "counts"
    assert rg.get.panel(adata, key="naive").index.str.startswith("batch").any()
    adjusted = rg.get.panel(adata).index
    assert not adjusted.str.startswith("batch").any()
    assert adjusted.str.startswith("disease").mean() >= 0.7
    assert accuracy(adata, "by sample") > 0.8 > 0.65 > accuracy(adata, "by patient")


@pytest.mark.skipif(not find_spec("scanpy") and "CI" not in os.environ, reason="needs the docs extra")
def test_scanpy_markers(run):
    result = run("scanpy_markers")
    assert result["markers"][0] == "CD3D"
    assert result["adata"].var.loc[result["markers"], "measurable"].all()
    assert "CD4+" in result["recall"]["panel"].idxmin()


def test_cohorts(run):
    result = run("cohorts")
    assert result["calls"]["correct"].mean() > 0.75
    assert len(result["refusals"]) == 2


def test_platforms(run):
    result = run("platforms")
    assert rg.get.panel(result["adata"]).index.str.startswith("MARKER").mean() > 0.8
    assert (rg.get.by_study(result["adata"])["balanced_accuracy"] > 0.7).all()
    assert (result["accuracy"] > 0.8).all()
