# %% [markdown]
# # The three published methods
#
# Two methods search for a *reduct*: a set of genes on which no sample lies close to one of another class, and from
# which no gene can be spared. The third ranks genes by how distinctive and how independent they are.
# [Methods](../methods.md) has the definitions, and marks the choices that the publications leave open.
#
# `key_added` keeps several results side by side in one object.

# %%
import matplotlib.pyplot as plt

import roughgenes as rg

adata = rg.datasets.chiaretti()
COLUMNS = ["snr", "dependency", "dependency_shuffled"]

# %% [markdown]
# ## SNRS: a band of SNR, Relief, then a forward search
#
# Xu, Li, Sun and Li (2015) keep one band of signal-to-noise ratio, drop the genes with the lowest Relief weights,
# and add genes until the dependency stops rising. Their band, `snr_band=(0.6, 0.8)`, discards the best genes,
# so the default band is open above.

# %%
rg.tl.select(adata, "label", method="snrs", key_added="snrs")
rg.pl.snr(adata, key="snrs")
plt.show()
rg.get.panel(adata, key="snrs")[COLUMNS].round(2)

# %% [markdown]
# ## GSNRS: remove genes while the dependency holds
#
# GSNRS (2014) starts from all genes. Dependency is the share of samples with no neighbour of another class.
# At a small fixed radius, enough genes bring it close to 1 for *any* labels, so read it beside the shuffled value.

# %%
rg.tl.select(adata, "label", method="gsnrs", key_added="gsnrs")
rg.pl.dependency(adata, key="gsnrs")
plt.show()
rg.get.panel(adata, key="gsnrs")[COLUMNS].round(2)

# %% [markdown]
# ## Distinctiveness and independence
#
# In Xie and Wang's patent application (CN105938523), a gene's score is the area of its rectangle: high if it parts
# the classes, and if no better gene is correlated with it. The cut falls at the knee of the sorted scores.

# %%
rg.tl.select(adata, "label", method="disind", key_added="disind")
rg.pl.scores(adata, key="disind")
rg.pl.sorted_scores(adata, key="disind")
plt.show()

# %% [markdown]
# ## How well they classify
#
# A dependency of 1 is a perfect fit to these samples, not a perfect classifier. Held-out samples decide.

# %%
rg.tl.evaluate(adata, "label", methods=["snrs", "gsnrs", "disind", "panel"], classifiers="knn")
estimate = rg.get.evaluation(adata).set_index("method")
estimate[["mean_genes", "balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high"]].round(2)
