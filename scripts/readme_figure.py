"""Draw docs/figures/panel.png from the bundled Golub set."""

from pathlib import Path

from matplotlib.figure import Figure

import roughgenes as rg

adata = rg.datasets.golub()
rg.tl.select(adata, "label", n_genes=10)
rg.tl.evaluate(adata, "label", methods=["panel", "snr"], n_genes=[1, 2, 5, 10, 20], n_repeats=10)

figure = Figure(figsize=(10.5, 3.4), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[1.25, 1], gridspec_kw={"wspace": 0.06})
rg.pl.heatmap(adata, ax=left).set_title("Ten genes that tell two leukaemias apart", size="medium")
rg.pl.evaluation(adata, ax=right).set_title("Held-out accuracy, with 95% intervals", size="medium")
figure.savefig(Path(__file__).resolve().parents[1] / "docs" / "figures" / "panel.png", dpi=130)
