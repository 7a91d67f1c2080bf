as_panel <- function(described) {
  names <- c("genes", "reference_genes", "classes")
  structure(replace(described, names, lapply(described[names], as.character)), class = "genePanel")
}

#' A panel for the next cohort
#'
#' `genePanel` trains a classifier on the chosen genes. Its confidence and boundary are learned by cross-validation,
#' with the genes chosen anew in each fold, so pass the object with all its genes. An assay needs to measure only the
#' panel's `genes` and `reference_genes`, by which each sample's brightness or depth is removed.
#'
#' `savePanel` writes the readable JSON file that Python and the command line share. `saveRDS` works too.
#'
#' @param x The result of [selectGenes()].
#' @param ... Named options. For `genePanel`: `key`, which was given as `key_added`, and `n_reference`. For `predict`:
#'   `symbols`, a column of gene symbols to match by, and `outliers = "skip"`, which gives `NA` instead of an error for
#'   samples far outside the training range.
#' @param object,panel A `genePanel`.
#' @param newdata Any class that [selectGenes()] takes, or one sample as a named vector. Genes are matched by id, in
#'   any order, or else by symbol.
#' @param assay The assay of `newdata`; by default the one with the name of the training assay.
#' @param file The path of the JSON file.
#' @return `genePanel` and `loadPanel`: a list with `genes`, `reference_genes`, `classes` and `provenance`.
#'   `predict`: a data.frame by sample with the `predicted` class, a factor with the levels of the training labels;
#'   its calibrated `confidence`; and `boundary`, which is true where the call should not be trusted.
#' @examples
#' se <- exampleData("golub")
#' train <- seq(1, ncol(se), 2)
#' panel <- genePanel(selectGenes(se[, train], "label", n_genes = 5))
#' file <- savePanel(panel, tempfile(fileext = ".json"))
#' head(predict(loadPanel(file), se[, -train]))
#' @export
genePanel <- function(x, ...) {
  options <- list(...)
  x <- with_results(x, options[["assay"]])
  options$levels <- class_levels(x, "select", options[["key"]])
  as_panel(read_results("Panel.from_adata", x, options))
}

#' @rdname genePanel
#' @importFrom stats predict
#' @export
predict.genePanel <- function(object, newdata, ..., assay = NULL) {
  x <- as_container(if (is.numeric(newdata) && is.null(dim(newdata))) as.matrix(newdata) else newdata, assay)
  options <- python_options(list(json = object$json, ...))
  like_training <- c(object$provenance$selection$layer, if (object$kind == "counts") "counts" else "logcounts")
  assay <- chosen_assay(x, assay, options[["layer"]], like_training)
  options$layer <- NULL
  parts <- object_parts(x, assay)
  parts$metadata <- list() # a panel has no use for stored results
  with_levels(call_python("panel.predict", options, parts), object$provenance$levels)
}

#' @rdname genePanel
#' @export
savePanel <- function(panel, file) {
  if (!inherits(panel, "genePanel")) fail("panel must come from genePanel(); got a ", class(panel)[1], ".")
  call_python("panel.save", list(json = panel$json, path = path.expand(file)))
  invisible(file)
}

#' @rdname genePanel
#' @export
loadPanel <- function(file) as_panel(call_python("Panel.load", list(path = file)))

#' @export
print.genePanel <- function(x, ...) {
  lines <- c(x$summary, paste("Genes:", toString(x$genes)), paste("Reference genes:", toString(x$reference_genes)))
  writeLines(strwrap(lines, exdent = 2))
  invisible(x)
}
