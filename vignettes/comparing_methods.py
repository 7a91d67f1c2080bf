# %% [markdown]
# # Comparing methods honestly
#
# `evaluate` runs every method on the same folds, and chooses the genes inside each training part.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np

import roughgenes as rg

adata = rg.datasets.chiaretti()
rg.tl.evaluate(adata, "label", methods=["panel", "snr", "mrmr", "all"], n_genes=[1, 2, 5, 10, 20], n_repeats=2)
rg.pl.evaluation(adata)
rg.pl.evaluation(adata, metric="auc")
plt.show()

# %% [markdown]
# ## Is a difference real?
#
# Overlapping intervals do not settle it, because the methods were tested on the same samples. `comparison` pairs
# their predictions. Decide on the size first: the best of many points on these curves is partly luck.

# %%
pairs = rg.get.comparison(adata).query("method == 'panel' and n_genes == 10")
pairs[["method", "other", "difference", "difference_low", "difference_high", "p_value"]].round(2)

# %% [markdown]
# ## What choosing the genes first does
#
# Many papers choose genes on all samples, and cross-validate only the classifier. To see what that is worth,
# shuffle the labels, so that there is nothing to find. `protocol="papers"` runs that procedure; it warns, and every
# table and plot of its results is marked as optimistic.

# %%
adata.obs["shuffled"] = np.random.default_rng(0).permutation(adata.obs["label"])
settings = {"methods": ["panel", "snr"], "n_genes": [2, 5, 10, 20], "n_repeats": 2}
rg.tl.evaluate(adata, "shuffled", key_added="honest", **settings)
with warnings.catch_warnings(action="ignore"):
    rg.tl.evaluate(adata, "shuffled", key_added="papers", protocol="papers", **settings)

figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, key in zip(axes, ["honest", "papers"], strict=True):
    rg.pl.evaluation(adata, key=key, ax=ax)
axes[0].set_ylim(0.2, 1)
plt.show()

# %% [markdown]
# The honest estimate stays near chance, and the other finds a classifier in noise.
#
# The same leak happens by hand when an object is cut to the chosen genes and then evaluated. That is refused:

# %%
rg.tl.select(adata, "label", n_genes=10)
try:
    rg.tl.evaluate(adata[:, adata.var["reduct"]].copy(), "label")
except ValueError as error:
    print(refusal := str(error))
