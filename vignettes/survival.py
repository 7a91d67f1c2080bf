# %% [markdown]
# # Time to relapse
#
# Find a few genes that predict how soon patients with acute lymphoblastic leukaemia relapse, and learn how far to
# trust them. The data is from Chiaretti et al. (2004), as prepared in Bioconductor's ALL.
#
# Some patients had not relapsed when they were last seen. Their times are censored: the relapse, if any, came later.
# Cutting such times into "early" and "late" would mislabel those who were seen only briefly, so name both columns.

# %%
import matplotlib.pyplot as plt

import roughgenes as rg

adata = rg.datasets.chiaretti_relapse()
relapse = rg.Survival("days", "relapsed")
adata.obs.groupby("relapsed")["days"].describe().round()

# %% [markdown]
# ## Choose the genes
#
# `relapse` goes where a column of classes would. `direction` is "up" where more of the gene goes with earlier relapse.

# %%
rg.tl.select(adata, relapse, n_genes=5)
rg.get.panel(adata)[["snr", "distinctiveness", "direction"]].round(2)

# %% [markdown]
# ## Ask how good they are
#
# `evaluate` chooses the genes and fits a Cox model without the patients that it then scores. Concordance is the share
# of pairs of patients in which the one with the higher score relapsed first; 0.5 is chance.

# %%
rg.tl.evaluate(adata, relapse, methods=["panel", "snr", "lasso"], n_genes=5, n_repeats=3)
estimate = rg.get.evaluation(adata).set_index("method")
estimate[["concordance", "concordance_low", "concordance_high", "auc", "hazard_ratio"]].round(2)

# %% [markdown]
# The signal is weak: with 64 relapses, the intervals reach down to near chance, and they do not tell the methods
# apart. The curves below are of the same out-of-fold scores.

# %%
rg.pl.kaplan_meier(adata, n_groups=2)
plt.show()

# %% [markdown]
# Many published curves part widely because the genes were chosen on the patients that they show.
# That would happen here too:

# %%
rg.tl.evaluate(adata, relapse, n_genes=5, protocol="papers", key_added="papers")
rg.pl.kaplan_meier(adata, n_groups=2, key="papers")
plt.show()

# %% [markdown]
# ## Score new patients
#
# A saved panel gives each patient a risk score, a risk group whose limits are fixed in the file, and the chance of
# being free of relapse at the times that you name. Three patients stand in for new ones here.

# %%
known, new = adata[3:].copy(), adata[:3]
rg.tl.select(known, relapse, n_genes=5)
rg.Panel.from_adata(known).save("relapse.json")
forecast = rg.Panel.load("relapse.json").predict(new, times=[365, 730])
forecast.round(2)

# %% [markdown]
# ## A quantity
#
# A number without censoring is `rg.Continuous`. These genes say little of a patient's age, and the picture shows it:
# the predictions stay near the mean.

# %%
rg.tl.evaluate(adata, rg.Continuous("age"), n_genes=5, key_added="age")
rg.pl.predicted(adata, key="age")
plt.show()
