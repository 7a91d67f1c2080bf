#' Expression data from a file, or a bundled set
#'
#' `readExpression` reads delimited text, featureCounts, xlsx, GEO series matrix, GCT, RES, ARFF and h5ad files.
#' `exampleData` gives the leukaemia sets of Golub et al. (1999) or Chiaretti et al. (2004), with the column `label`.
#'
#' @param file The matrix.
#' @param labels A sample sheet, joined by sample id, or a CLS file.
#' @param ... Named options: `sheet` (a name, or a number from 1), `genes_in` (`"rows"` or `"columns"`), `groupby`.
#' @param name The bundled set.
#' @return A `SummarizedExperiment`.
#' @examples
#' se <- exampleData("golub")
#' file <- tempfile(fileext = ".csv")
#' write.csv(SummarizedExperiment::assay(se), file)
#' readExpression(file)
#' @export
readExpression <- function(file, labels = NULL, ...) {
  options <- python_options(list(path = file, labels = labels, ...))
  if (is.numeric(options$sheet)) options$sheet <- unclass(zero_based(options$sheet, Inf, "sheet"))
  call_python("read", options)
}

#' @rdname readExpression
#' @export
exampleData <- function(name = c("golub", "chiaretti")) call_python(paste0("datasets.", match.arg(name)), list())

#' Write a report
#'
#' One self-contained HTML page with the panel, its cross-validated accuracy beside a baseline, the figures, the samples
#' that it gets wrong, and a methods paragraph.
#'
#' @param x The result of [selectGenes()], with all its genes.
#' @param file The path of the HTML file.
#' @param ... Named options: `key`, which was given as `key_added`, and the others of Python's `roughgenes.report`.
#' @return `file`, invisibly.
#' @examples
#' se <- selectGenes(exampleData("golub"), "label", n_genes = 5)
#' writeReport(se, tempfile(fileext = ".html"))
#' @export
writeReport <- function(x, file, ...) {
  read_results("report", x, list(path = path.expand(file), ...))
  invisible(file)
}
