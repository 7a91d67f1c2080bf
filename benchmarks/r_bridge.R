# The R half of r_bridge.py. Arguments: the CSV file to write, then h5ad files with obs["label"].

# In Python and in R. Both work on an object that holds a selection and an evaluation already.
calls <- list(
  snr = list("rg.tl.snr(adata, 'label')", quote(snr(x, "label"))),
  distinctiveness = list("rg.tl.distinctiveness(adata, 'label')", quote(distinctiveness(x, "label"))),
  select = list("rg.tl.select(adata, 'label', n_genes=10)", quote(selectGenes(x, "label", n_genes = 10))),
  evaluate = list("rg.tl.evaluate(adata, 'label', n_genes=10)", quote(evaluateGenes(x, "label", n_genes = 10))),
  `table of predictions` = list("rg.get.predictions(adata)", quote(predictionsTable(x))),
  predict = list("panel.predict(adata)", quote(predict(panel, x)))
)
python <- function(code) reticulate::py_run_string(code, convert = FALSE)

milliseconds <- function(call) {
  start <- Sys.time()
  suppressMessages(call)
  1000 * as.numeric(Sys.time() - start, units = "secs")
}

# Sparse values are single cells, and go into a Seurat object.
read_object <- function(file) {
  se <- readExpression(file)
  values <- SummarizedExperiment::assay(se)
  if (is.matrix(values)) return(se)
  SeuratObject::CreateSeuratObject(values, meta.data = as.data.frame(SummarizedExperiment::colData(se)))
}

rows <- NULL
for (file in commandArgs(TRUE)[-1]) {
  x <- suppressMessages(read_object(file))
  python(sprintf("import roughgenes as rg; adata = rg.read(%s); adata.X = adata.X.astype(float)", deparse(file)))
  for (call in calls[c("select", "evaluate")]) {
    python(call[[1]])
    x <- suppressMessages(eval(call[[2]]))
  }
  python("panel = rg.Panel.from_adata(adata)")
  panel <- suppressMessages(genePanel(x))
  for (name in names(calls)) {
    both <- function() c(milliseconds(python(calls[[name]][[1]])), milliseconds(eval(calls[[name]][[2]])))
    times <- apply(replicate(if (both()[1] > 1000) 3 else 15, both()), 1, min)
    form <- if (times[2] > 1.2 * times[1] + 20) "%.0f / **%.0f**" else "%.0f / %.0f"
    shape <- sub(".h5ad", "", basename(file))
    rows <- rbind(rows, data.frame(shape, call = name, times = sprintf(form, times[1], times[2])))
  }
}
write.csv(rows, commandArgs(TRUE)[1], row.names = FALSE)
