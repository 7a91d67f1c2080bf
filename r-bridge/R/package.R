#' roughgenes: a few genes that tell classes of samples apart
#'
#' Differential expression lists hundreds of genes, many of which say the same thing. roughgenes chooses a small panel,
#' estimates how well it classifies samples that it has not seen, and saves it for the next cohort.
#'
#' @section The steps:
#' 1. [selectGenes()] chooses the panel, and returns your object with the results inside. [panelTable()] lists it,
#'    [topGenes()] shows it beside a test of limma, edgeR or DESeq2, and [plotScores()] has the plots.
#' 2. [evaluateGenes()] repeats the choice inside cross-validation. [evaluationTable()] has the accuracy to report.
#' 3. [genePanel()] trains a classifier on the panel, for `predict`. [writeReport()] puts everything on one page.
#'
#' `vignette("limma-to-panel")` goes through them on a leukaemia study. [readExpression()] reads files.
#'
#' @section Your data:
#' Genes are rows. Pass all of them, as counts, intensities or log values, in a `SummarizedExperiment`,
#' `SingleCellExperiment`, `DESeqDataSet`, `ExpressionSet`, `EList`, `DGEList`, `Seurat` object or matrix. The size
#' factors, normalisation factors or offsets in the object are applied to its counts, and to no other assay.
#'
#' @section Python:
#' The methods run in the Python package roughgenes, which the first call starts inside R. `roughgenes setup-r`, run in
#' a terminal, installs this package and records which Python to use. The environment variable `ROUGHGENES_PYTHON`
#' names another. Nothing is downloaded.
#'
#' @examples
#' se <- selectGenes(exampleData("golub"), "label", n_genes = 5)
#' panelTable(se)
#' evaluationTable(evaluateGenes(se, "label", n_genes = 5))
#' @name roughgenes-package
#' @aliases roughgenes
#' @keywords package
NULL
