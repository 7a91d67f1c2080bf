# The two kinds of call: one that writes results into the object, and one that reads them.

run_tool <- function(name, x, options, assay) {
  x <- as_container(x, assay)
  named <- name_sample_options(x, python_options(options, x))
  options <- named$options
  assay <- chosen_assay(x, assay, options[["layer"]])
  options$layer <- if (assay != "X") assay # X is how Python's main matrix is called in R
  options$copy <- NULL
  changes <- call_python(name, options, object_parts(named$x, assay, options$groupby))
  list(x = with_changes(named$x, changes), returned = changes$returned)
}

with_changes <- function(x, changes) {
  kind <- container(x)
  metadata <- as.list(kind$metadata(x))
  is_repeat <- any(setdiff(names(changes$results), SOURCES) %in% names(metadata))
  if (length(changes$genes)) {
    genes <- sparing_own_columns(changes$genes, kind$genes(x), names(metadata[[SOURCES]]), "gene")
    unnamed <- is.null(rownames(shaped(x))) && !inherits(x, "matrix_with_results")
    if (unnamed && is.null(kind$genes(x)[[ROW_NUMBER]])) genes[[ROW_NUMBER]] <- seq_len(nrow(x))
    x <- kind$set_genes(x, genes)
  }
  if (length(changes$samples)) {
    ours <- if (is_repeat) names(changes$samples)
    x <- kind$set_samples(x, sparing_own_columns(changes$samples, kind$samples(x), ours, "sample"))
  }
  metadata[names(changes$results)] <- lapply(changes$results, structure, class = "roughgenes_result")
  kind$set_metadata(x, metadata)
}

# A column of the user's that has the name of a result moves aside. `ours` are those that an earlier call wrote.
sparing_own_columns <- function(columns, table, ours, side) {
  for (name in setdiff(intersect(names(columns), names(table)), ours)) {
    aside <- unused_name(paste0(name, "_original"), c(names(table), names(columns)))
    columns[[aside]] <- table[[name]]
    warning(
      "Your ", side, " column '", name, "' is now '", aside, "', since a result has that name. ",
      "With key_added, results get other names.",
      call. = FALSE
    )
  }
  columns
}

unused_name <- function(name, taken) rev(make.unique(c(unique(taken), name), "_"))[1]

# A container goes back as it is. A matrix gives a table, which carries the matrix and the results for later calls.
for_user <- function(x, table = NULL) {
  if (!inherits(x, "matrix_with_results")) return(unwrapped(x))
  x$by_gene <- is.null(table)
  structure(if (x$by_gene) x$genes else table, roughgenes = x)
}

with_results <- function(x, assay = NULL) {
  as_container(x, assay %||% if (inherits(x, "Seurat")) assay_with_results(x))
}

# Stored results name the assay that they came from; one made in Python on X names none.
result_assays <- function(x, key) {
  recorded <- intersect(recorded_assays(x), container(x)$assay_names(x))
  of_selection <- stored_result(x, "select", key)$params$layer
  union(chosen_assay(x, NULL, preferred = c(of_selection, "X", recorded, "logcounts")), recorded)
}

# A stored table can be read without the `values`, which may lie on disk.
read_results <- function(name, x, options, values = TRUE) {
  x <- with_results(x, options[["assay"]])
  options$assay <- NULL
  options <- python_options(options, x)
  call_python(name, options, object_parts(x, if (values) result_assays(x, options[["key"]]) else character()))
}

# The classes of a stored result as levels of a factor, in the order in which table() would show the user's labels.
class_levels <- function(x, tool, key) {
  params <- stored_result(x, tool, key)$params
  if (is.null(params$classes)) return(NULL)
  union(setdiff(levels(as.factor(sample_columns(x)[[params$groupby]])), NA), params$classes)
}

# updateObject() of Bioconductor fails on an object that holds a class which S4 has not heard of.
#' @importFrom methods setOldClass
setOldClass("roughgenes_result")

#' @export
print.roughgenes_result <- function(x, ...) {
  cat("<roughgenes result with ", toString(names(x), 100), ">\n", sep = "")
  invisible(x)
}
