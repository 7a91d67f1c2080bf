#' Choose a few genes that tell the classes apart
#'
#' A panel always fits the samples it was chosen on. For how well it classifies new ones, use [evaluateGenes()].
#'
#' @section Options:
#' Every option of the Python function goes through `...`, as `n_genes` or as `nGenes`. The usual ones:
#' \describe{
#'   \item{`method`}{`"panel"` (the default), `"snrs"`, `"gsnrs"`, `"nrs"`, `"trs"`, `"disind"`, `"snr"`, `"relief"`,
#'     `"mrmr"`, `"svm_rfe"`, `"lasso"`, `"arco"` or `"weight"`. A method's own parameters, such as `radius`, are
#'     options too.}
#'   \item{`n_genes`}{The size of the panel; a ceiling for the reduct methods. By default the method chooses.}
#'   \item{`classes`, `reference`}{The classes to compare, and the one that directions refer to.}
#'   \item{`subject`}{The patients or donors, as a column or a vector. By default a column with such a name and
#'     repeated values; `FALSE` for none.}
#'   \item{`covariates`}{Batch, sex, age or paired patient, as columns or a data.frame. Their effect is removed first.}
#'   \item{`include`, `exclude`}{Genes that must or must not be in the panel: ids, row numbers or a logical vector.}
#'   \item{`mask_var`}{Use only these genes; given in the same way, or as the name of a logical column.}
#'   \item{`candidates`}{`"limma"` chooses among the genes with a BH-adjusted p below 0.05.}
#'   \item{`normalize`}{`"auto"` recognises the kind of values; `"counts"`, `"intensities"` or `NULL` override it.}
#'   \item{`key_added`}{Keeps several results apart: it goes before the column names, and is the `key` of later calls.}
#'   \item{`n_jobs`}{Threads; by default every core. It never changes the result.}
#'   \item{`random_state`}{0 by default, so every call repeats and equals Python's. `NULL` takes a seed from R's
#'     generator, which [set.seed()] controls.}
#' }
#'
#' @param x A `SummarizedExperiment` (such as a `SingleCellExperiment` or `DESeqDataSet`), `ExpressionSet`, `EList`,
#'   `DGEList`, `Seurat` object, or a dense, sparse or delayed matrix, with genes in rows; or the data.frame that an
#'   earlier call made of a matrix.
#' @param groupby The classes: the name of a column of the sample annotation, or a vector with a value for each
#'   sample. A vector with names is joined by them. Samples with `NA` are left out. For a Seurat object, `"ident"`
#'   names its `Idents`.
#' @param ... Named options; see the section below.
#' @param assay The name of the assay; by default `"logcounts"`, or else the first. For a Seurat object it is the
#'   default assay, and the option `layer` chooses within it: `"data"` once it is normalised, or else `"counts"`.
#' @return `x` in its own class. Its `rowData`, `fData` or `$genes` gains `snr`, `distinctiveness`, `independence`,
#'   `score` and the logical `reduct`, which marks the panel. The settings, the `order` of choice and the
#'   `stop_reason` go to the entry `roughgenes` of its `metadata()`, `notes()` or attribute `metadata`.
#'   A Seurat object keeps both in its assay. A column of yours with one of these names gains the ending `_original`.
#'   A matrix gives a data.frame by gene, which the other functions take in its place.
#' @seealso [panelTable()], [topGenes()], [genePanel()], [plotScores()]
#' @examples
#' se <- selectGenes(exampleData("golub"), "label", n_genes = 5)
#' panelTable(se)
#'
#' values <- SummarizedExperiment::assay(se)
#' genes <- selectGenes(values, se$label, method = "snrs")
#' genes[genes$reduct, ]
#' @export
selectGenes <- function(x, groupby, ..., assay = NULL) {
  for_user(run_tool("tl.select", x, list(groupby = groupby, ...), assay)$x)
}

#' Scores of single genes
#'
#' `snr` is the signal-to-noise ratio, `|m1 - m0| / (s1 + s0)`. `distinctiveness` says how well a gene alone parts the
#' classes. `independence` is `exp(-r)`, where r is a gene's largest absolute correlation with a more distinctive gene.
#'
#' @inheritParams selectGenes
#' @param ... Named options: `weight` for the distinctiveness (`"wilcoxon"`, `"d_score"`, `"mutual_info"` or
#'   `"symmetric_uncertainty"`), and `classes`, `covariates`, `normalize`, `mask_var`, `key_added` and `n_jobs` as in
#'   [selectGenes()].
#' @return `x` with the column of that name by gene; a data.frame for a matrix. `independence` also writes
#'   `distinctiveness` and their product `score`.
#' @examples
#' se <- independence(snr(exampleData("golub"), "label"), "label")
#' head(SummarizedExperiment::rowData(se))
#' @export
snr <- function(x, groupby, ..., assay = NULL) {
  for_user(run_tool("tl.snr", x, list(groupby = groupby, ...), assay)$x)
}

#' @rdname snr
#' @export
distinctiveness <- function(x, groupby, ..., assay = NULL) {
  for_user(run_tool("tl.distinctiveness", x, list(groupby = groupby, ...), assay)$x)
}

#' @rdname snr
#' @export
independence <- function(x, groupby, ..., assay = NULL) {
  for_user(run_tool("tl.independence", x, list(groupby = groupby, ...), assay)$x)
}

# For a tool that writes nothing by gene, a matrix gives the tool's main table.
run_for_table <- function(name, table, x, options, assay) {
  x <- run_tool(name, x, options, assay)$x
  for_user(x, table(x, key = python_options(options, x)[["key_added"]]))
}

#' Estimate how well panels classify new samples
#'
#' Normalising, selecting, choosing the size and, with `candidates = "limma"`, limma itself all happen inside each
#' training part. Genes that this package has picked by the same labels are refused, as in `x[rowData(x)$reduct, ]`.
#' Genes picked outside it, or cut from a plain matrix, cannot be recognised: pass all genes.
#'
#' @inheritParams selectGenes
#' @param ... Named options: those of [selectGenes()], and
#' \describe{
#'   \item{`methods`}{Names of methods, or `"all"` for no selection. A named list gives each its own parameters:
#'     `list(wide = list(method = "nrs", radius = 0.3), plain = "snr")`.}
#'   \item{`n_genes`}{One or several sizes; `NA` lets the method choose.}
#'   \item{`classifiers`}{`"lda"` (the default), `"knn"`, `"svm"`, `"naive_bayes"`, `"tree"`.}
#'   \item{`cv`}{A number of folds, `"loo"`, `"bootstrap"`, a column or vector of `"train"` and `"test"`, or a list of
#'     `list(train, test)` sample numbers.}
#'   \item{`n_repeats`, `n_permutations`}{Repeats of the folds; shuffles of the labels for a p-value.}
#'   \item{`protocol`}{`"papers"` chooses the genes on all samples first, and marks the results as optimistic.}
#' }
#' @return `x` with the results stored; read them with [evaluationTable()]. A matrix gives that table, which the other
#'   functions take in its place.
#' @examples
#' se <- evaluateGenes(exampleData("golub"), "label", methods = c("panel", "snr"), n_genes = c(2, 5))
#' evaluationTable(se)
#' @export
evaluateGenes <- function(x, groupby, ..., assay = NULL) {
  run_for_table("tl.evaluate", evaluationTable, x, list(groupby = groupby, ...), assay)
}

#' The dependency of a gene set
#'
#' The share of samples with no neighbour of another class. At a small radius, or with many genes, any labels give 1.
#'
#' @inheritParams selectGenes
#' @param genes Ids, row numbers, a logical vector, or the name of a logical column such as `"reduct"`.
#' @param ... Named options: `radius` on min-max scaled values, by default taken from the data, and `classes`,
#'   `subject`, `normalize` and `key_added` as in [selectGenes()].
#' @param copy Return the object instead of the number.
#' @return The dependency. With `copy = TRUE`, `x` with each sample's `region` (`"positive"` or `"boundary"`), and the
#'   `radius` and `dependency_shuffled` in its metadata; for a matrix, a data.frame by sample.
#' @examples
#' se <- selectGenes(exampleData("golub"), "label", n_genes = 3)
#' dependency(se, "label", "reduct")
#' table(dependency(se, "label", 1:3, copy = TRUE)$region)
#' @export
dependency <- function(x, groupby, genes, ..., assay = NULL, copy = FALSE) {
  result <- run_tool("tl.dependency", x, list(groupby = groupby, genes = genes, ...), assay)
  if (copy) for_user(result$x, result$x$samples) else result$returned
}

#' The rough-set view of a data set
#'
#' Dependency and disjoint reducts across radii, and the samples that stay in the boundary, which may be mislabelled.
#'
#' @inheritParams selectGenes
#' @param ... Named options: `radii`, `n_reducts`, `n_candidates`, and those of [selectGenes()] that describe the data.
#' @return `x` with `other_class_share` and `suspect` by sample, and the results for [roughViewTable()],
#'   [reductsTable()] and [boundaryTable()]. A matrix gives the first, which the others take in its place.
#' @examples
#' se <- roughView(exampleData("golub"), "label")
#' roughViewTable(se)
#' @export
roughView <- function(x, groupby, ..., assay = NULL) {
  run_for_table("tl.rough_view", roughViewTable, x, list(groupby = groupby, ...), assay)
}
