# %% [markdown]
# # A first panel
#
# Find a few genes that tell two kinds of leukaemia apart, and learn how well they would classify new patients.
#
# The data is an `AnnData` with samples in rows and genes in columns. For your own files, use
# `rg.read("expr.csv", labels="samples.csv")`.

# %%
import matplotlib.pyplot as plt

import roughgenes as rg

adata = rg.datasets.golub()
adata.obs["label"].value_counts()

# %% [markdown]
# ## Choose the genes
#
# Tools in `rg.tl` write their results into the object, and `rg.get` reads them back as tables.
# Without `n_genes`, the method chooses the size of the panel.

# %%
rg.tl.select(adata, "label")
panel = rg.get.panel(adata)
panel[["snr", "higher_in"]].join(adata.var["description"]).round(2)

# %%
rg.pl.heatmap(adata)
rg.pl.expression(adata)
plt.show()

# %% [markdown]
# ## Ask how good they are
#
# These pictures prove nothing: among thousands of genes, a few would part any two groups of this size.
# `evaluate` holds samples out, chooses the genes again without them, and only then classifies them.

# %%
rg.tl.evaluate(adata, "label", n_repeats=3)
estimate = rg.get.evaluation(adata)
estimate[["mean_genes", "balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high", "auc"]].round(2)

# %% [markdown]
# Quote the interval with the estimate: with a few dozen samples it is wide. The folds also show which genes are
# chosen every time, and which could be swapped for others.

# %%
rg.pl.frequency(adata, n_top=15)
plt.show()

# %% [markdown]
# ## Keep the result
#
# The report is one HTML file with the panel, its accuracy, the figures and a methods paragraph.
# The JSON file classifies new samples; see [A panel from one cohort to another](cohorts.py).

# %%
rg.report(adata, "report.html")
rg.Panel.from_adata(adata).save("panel.json")
