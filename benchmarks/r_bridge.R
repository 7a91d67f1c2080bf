# The R half of r_bridge.py. Arguments: the CSV file to write, then h5ad files with obs["label"].

calls <- list(snr = snr, distinctiveness = distinctiveness, evaluate = evaluateGenes, select = selectGenes)
python <- function(code) reticulate::py_run_string(code, convert = FALSE)

milliseconds <- function(call) {
  start <- Sys.time()
  suppressMessages(call)
  1000 * as.numeric(Sys.time() - start, units = "secs")
}

rows <- NULL
for (file in commandArgs(TRUE)[-1]) {
  se <- suppressMessages(readExpression(file))
  python(sprintf("import roughgenes as rg; adata = rg.read(%s); adata.X = adata.X.astype(float)", deparse(file)))
  for (name in names(calls)) {
    both <- function() {
      c(milliseconds(python(sprintf("rg.tl.%s(adata, 'label')", name))), milliseconds(calls[[name]](se, "label")))
    }
    both()
    times <- apply(replicate(if (both()[1] > 1000) 3 else 15, both()), 1, median)
    form <- if (times[2] > 1.2 * times[1] + 20) "%.0f / **%.0f**" else "%.0f / %.0f"
    shape <- sub(".h5ad", "", basename(file))
    rows <- rbind(rows, data.frame(shape, call = name, times = sprintf(form, times[1], times[2])))
  }
}
write.csv(rows, commandArgs(TRUE)[1], row.names = FALSE)
