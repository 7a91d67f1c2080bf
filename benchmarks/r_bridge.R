# The R half of r_bridge.py. Arguments: h5ad files with obs["label"].

calls <- list(snr = snr, distinctiveness = distinctiveness, evaluate = evaluateGenes, select = selectGenes)
python <- function(code) reticulate::py_run_string(code, convert = FALSE)

milliseconds <- function(call) {
  start <- Sys.time()
  suppressMessages(call)
  1000 * as.numeric(Sys.time() - start, units = "secs")
}

cat(sprintf("%-16s %-16s %10s %10s %10s\n", "data", "call", "Python ms", "R ms", "target ms"))
for (file in commandArgs(TRUE)) {
  se <- suppressMessages(readExpression(file))
  python(sprintf("import roughgenes as rg; adata = rg.read(%s); adata.X = adata.X.astype(float)", deparse(file)))
  for (name in names(calls)) {
    both <- function() {
      c(milliseconds(python(sprintf("rg.tl.%s(adata, 'label')", name))), milliseconds(calls[[name]](se, "label")))
    }
    both()
    times <- apply(replicate(if (both()[1] > 1000) 3 else 15, both()), 1, median)
    target <- 1.2 * times[1] + 20
    verdict <- if (times[2] > target) " missed" else ""
    data <- sub(".h5ad", "", basename(file))
    cat(sprintf("%-16s %-16s %10.1f %10.1f %10.1f%s\n", data, name, times[1], times[2], target, verdict))
  }
}
