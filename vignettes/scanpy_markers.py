# %% [markdown]
# # Markers inside a scanpy workflow
#
# `rank_genes_groups` lists the genes of each cell type one by one, and the lists repeat each other. A panel is one
# short list that tells all the types apart together, as a targeted assay needs.
#
# The data is the small set of blood cells that comes with scanpy. roughgenes reads `X`, or the layer named with
# `layer=`, and never `.raw`. Here `X` is scaled and the log-normalised values are in `.raw`, so take them out.
# Raw counts would do as well, and a sparse matrix stays sparse.

# %%
import matplotlib.pyplot as plt
import scanpy as sc

import roughgenes as rg

adata = sc.datasets.pbmc68k_reduced().raw.to_adata()
adata.obs["bulk_labels"].value_counts()

# %% [markdown]
# ## Choose the markers
#
# `mask_var` limits the choice to genes picked without the labels, such as highly variable ones, or those that an
# assay can measure. `include` forces in a marker that you already trust.

# %%
adata.var["measurable"] = ~adata.var_names.str.startswith(("MT-", "RPL", "RPS"))
choice = {"mask_var": "measurable", "include": ["CD3D"]}
rg.tl.select(adata, "bulk_labels", n_genes=15, **choice)
markers = list(rg.get.panel(adata).index)
rg.pl.heatmap(adata)
plt.show()

# %% [markdown]
# The result is a list of names and the column `var["reduct"]`, which scanpy's functions take as they are.

# %%
sc.pl.dotplot(adata, markers, "bulk_labels", standard_scale="var")
sc.pl.umap(adata, color=markers[:3])

# %% [markdown]
# ## How many genes are enough?
#
# With several donors, pass `subject=`, so that the estimate is for a new donor. Labels that came from clustering
# these same cells are easy to predict by construction: the accuracy then says how well the panel reproduces the
# clusters, not that they are real.

# %%
rg.tl.evaluate(adata, "bulk_labels", methods=["panel", "snr"], n_genes=[5, 10, 15, 30], **choice)
rg.pl.evaluation(adata)
plt.show()

# %% [markdown]
# The mean hides which types are hard. Closely related T cells are the usual ones.

# %%
recall = rg.get.recall(adata).query("n_genes == 15").pivot(index="label", columns="method", values="recall")
recall.round(2)
