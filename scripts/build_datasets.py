"""Rebuild the bundled data sets. Needs Rscript with Debian's r-bioc-multtest and r-bioc-all."""

import subprocess
import tempfile
from pathlib import Path

import anndata as ad
import pandas as pd

TARGET = Path(__file__).resolve().parents[1] / "roughgenes" / "datasets"
EXPORT = """
suppressMessages(library(Biobase))
save <- function(name, values, samples, genes) {
  write.csv(t(values), paste0(name, ".X.csv"))
  write.csv(samples, paste0(name, ".obs.csv"))
  write.csv(genes, paste0(name, ".var.csv"))
}
data(golub, package = "multtest")
dimnames(golub) <- list(golub.gnames[, 3], paste0("sample", seq_len(ncol(golub))))
save("golub", golub, data.frame(label = c("ALL", "AML")[golub.cl + 1], row.names = colnames(golub)),
     data.frame(description = golub.gnames[, 2], row.names = rownames(golub)))

data(ALL, package = "ALL")
b <- ALL[, startsWith(as.character(ALL$BT), "B") & ALL$mol.biol %in% c("BCR/ABL", "NEG")]
b <- b[sort(order(-apply(exprs(b), 1, var))[1:4000]), ]
save("chiaretti", exprs(b), data.frame(label = b$mol.biol, sex = b$sex, age = b$age, stage = b$BT,
     row.names = sampleNames(b)), data.frame(chip = rep("hgu95av2", nrow(b)), row.names = featureNames(b)))

day <- function(text) as.Date(ifelse(grepl("/[0-9]{4}$", text), text, NA), "%m/%d/%Y")
ALL$days <- as.integer(day(ALL$`date last seen`) - day(ALL$date.cr))
r <- ALL[, !is.na(ALL$days) & !is.na(ALL$relapse)]
r <- r[sort(order(-apply(exprs(r), 1, var))[1:4000]), ]
save("chiaretti_relapse", round(exprs(r), 3), data.frame(days = r$days, relapsed = r$relapse, sex = r$sex, age = r$age,
     lineage = substr(r$BT, 1, 1), fusion = r$mol.biol, row.names = sampleNames(r)),
     data.frame(chip = rep("hgu95av2", nrow(r)), row.names = featureNames(r)))
"""

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["Rscript", "-"], input=EXPORT, text=True, cwd=folder, check=True)
    for name in ("golub", "chiaretti", "chiaretti_relapse"):
        values, obs, var = (
            pd.read_csv(Path(folder, f"{name}.{part}.csv"), converters={0: str}).set_index("Unnamed: 0")
            for part in ("X", "obs", "var")
        )
        obs.index, var.index = obs.index.rename(None), values.columns
        ad.AnnData(values.to_numpy("float32"), obs, var).write_h5ad(TARGET / f"{name}.h5ad", compression="gzip")
