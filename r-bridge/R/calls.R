# The two kinds of call: one that writes results into the object, and one that reads them.

run_tool <- function(name, x, options, assay) {
  x <- as_container(x)
  named <- name_sample_options(x, python_options(options, x))
  options <- named$options
  assay <- chosen_assay(x, if (is.null(assay)) options[["layer"]] else assay)
  options$layer <- if (assay != "X") assay # X is how Python's main matrix is called in R
  options$copy <- NULL
  changes <- call_python(name, options, object_parts(named$x, assay, options$groupby))
  list(x = with_changes(named$x, changes), returned = changes$returned)
}

with_changes <- function(x, changes) {
  kind <- container(x)
  if (length(changes$genes)) {
    unnamed <- is.null(rownames(shaped(x))) && !inherits(x, "matrix_with_results")
    if (unnamed && is.null(kind$genes(x)[[ROW_NUMBER]])) changes$genes[[ROW_NUMBER]] <- seq_len(nrow(x))
    x <- kind$set_genes(x, changes$genes)
  }
  if (length(changes$samples)) x <- kind$set_samples(x, changes$samples)
  metadata <- as.list(kind$metadata(x))
  metadata[names(changes$results)] <- lapply(changes$results, structure, class = "roughgenes_result")
  kind$set_metadata(x, metadata)
}

# A container goes back as it is. A matrix gives a table, which carries the matrix and the results for later calls.
for_user <- function(x, table = NULL) {
  if (!inherits(x, "matrix_with_results")) return(x)
  x$by_gene <- is.null(table)
  structure(if (x$by_gene) x$genes else table, roughgenes = x)
}

# Stored results name the assay that they came from; one made in Python on X names none.
reading_parts <- function(x) {
  names <- container(x)$assay_names(x)
  recorded <- intersect(recorded_assays(x), names)
  object_parts(x, union(chosen_assay(x, NULL, c("X", recorded, "logcounts")), recorded))
}

read_results <- function(name, x, options) {
  x <- as_container(x)
  call_python(name, python_options(options, x), reading_parts(x))
}

#' @export
print.roughgenes_result <- function(x, ...) {
  cat("<roughgenes result with ", toString(names(x), 100), ">\n", sep = "")
  invisible(x)
}
