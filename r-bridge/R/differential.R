# The tests of limma, edgeR and DESeq2, beside the gene scores.

SCORE_COLUMNS <- c("snr", "distinctiveness", "independence", "score", "reduct")

# What each package calls the columns of a volcano plot, under limma's names.
VOLCANO_COLUMNS <- list(
  logFC = c("logFC", "log2FoldChange"),
  P.Value = c("P.Value", "PValue", "pvalue"),
  adj.P.Val = c("adj.P.Val", "FDR", "FWER", "padj")
)

# Where each of the fit's `n` genes is in x, or NA.
fit_rows <- function(x, theirs, n) {
  ours <- gene_ids(x, container(x)$genes(x))
  if (is.null(theirs)) {
    if (is.null(rownames(shaped(x))) && n == length(ours)) return(seq_along(ours))
    fail("The fit has no gene ids to join on. Give the matrix row names before fitting.")
  }
  theirs <- ids_of(theirs)
  if (identical(unname(ours), unname(theirs))) return(seq_along(ours))
  if (length(twice <- unique(c(ours[duplicated(ours)], theirs[duplicated(theirs)])))) {
    fail(
      "Gene ids repeat (", toString(twice, 60), "), so the fit cannot be joined. ",
      "Fit the same genes in the same order, or make the ids unique."
    )
  }
  rows <- match(theirs, ours)
  if (all(is.na(rows))) {
    fail("The fit and x have no gene id in common: ", toString(theirs, 40), " against ", toString(ours, 40))
  }
  rows
}

# The package's own table of top genes, with the column `row_in_x`, which has passed through its sorting and cutting.
top_table <- function(x, fit, coef, ...) {
  if (!is.null(package <- attr(class(fit), "package"))) need(package)
  if (inherits(fit, "MArrayLM")) return(limma_top(x, fit, coef, ...))
  if (inherits(fit, "DESeqDataSet")) return(deseq2_top(x, fit, coef, ...))
  if (!inherits(fit, c("DGELRT", "DGEExact", "TopTags", "DESeqResults"))) {
    fail(
      "fit must come from limma's eBayes(), edgeR's exactTest(), glmQLFTest(), glmLRT() or topTags(), or DESeq2's ",
      "DESeq() or results(); got a ", class(fit)[1], "."
    )
  }
  if (!is.null(coef)) fail("This ", class(fit)[1], " is the test of one comparison already. Leave coef out.")
  if (inherits(fit, c("DGELRT", "DGEExact"))) edger_top(x, fit, ...) else finished_top(x, fit, ...)
}

limma_top <- function(x, fit, coef, ..., genelist = fit$genes) {
  if (!is.null(genelist) && is.null(dim(genelist))) genelist <- data.frame(ID = genelist)
  rows <- data.frame(row_in_x = fit_rows(x, rownames(fit$coefficients), nrow(fit)))
  top <- if (is.null(fit$treat.lfc)) limma::topTable else limma::topTreat
  top(fit, coef = coef, genelist = if (length(genelist)) cbind(genelist, rows) else rows, ...)
}

edger_top <- function(x, fit, number = 10, ...) {
  fit$table$row_in_x <- fit_rows(x, rownames(fit$coefficients) %||% rownames(fit$table), nrow(fit$table))
  as.data.frame(edgeR::topTags(fit, n = number, ...))
}

deseq2_top <- function(x, fit, coef, number = 10, ...) {
  if (is.numeric(coef)) coef <- DESeq2::resultsNames(fit)[coef]
  finished_top(x, if (is.null(coef)) DESeq2::results(fit, ...) else DESeq2::results(fit, name = coef, ...), number)
}

# topTags() has sorted its table as the user asked; DESeq2 leaves that to us.
finished_top <- function(x, fit, number = 10) {
  table <- as.data.frame(fit)
  table$row_in_x <- fit_rows(x, rownames(fit), nrow(table))
  rows <- if (inherits(fit, "DESeqResults")) order(table$pvalue) else seq_len(nrow(table))
  table[rows[seq_along(rows) <= number], ]
}

volcano_columns <- function(x, fit, coef) {
  table <- top_table(x, fit, coef, number = Inf)
  rows <- match(seq_len(nrow(shaped(x))), table$row_in_x)
  # The test's own columns come after those of the fit's gene annotation.
  last_of <- function(names) rev(which(names(table) %in% names))[1]
  positions <- vapply(VOLCANO_COLUMNS, last_of, 0L)
  if (is.na(positions[["logFC"]])) fail("A volcano plot shows one coefficient. Name it with coef, or test only one.")
  lapply(positions, function(position) if (!is.na(position)) table[rows, position])
}

#' The top genes of limma, edgeR or DESeq2, with the gene scores beside them
#'
#' The fit may be on filtered or reordered genes: they are joined by id. Ids that repeat are joined only if both lists
#' are identical.
#'
#' @param x The result of [selectGenes()].
#' @param fit From limma, a fit after `eBayes` or `treat`. From edgeR, the result of `exactTest`, `glmQLFTest`,
#'   `glmLRT`, `glmTreat` or `topTags`. From DESeq2, the result of `DESeq`, `results` or `lfcShrink`.
#' @param coef The name or number of a coefficient, for a limma fit or the result of `DESeq`.
#' @param ... `number`, the most rows to give (10), and the other arguments of `limma::topTable`, `edgeR::topTags` or
#'   `DESeq2::results`.
#' @param key What was given to [selectGenes()] as `key_added`.
#' @param assay For a Seurat object with results in several assays, which of them.
#' @return That package's table as a data.frame, best gene first, with `snr`, `distinctiveness`, `independence`,
#'   `score` and `reduct`, which are `NA` for a gene that is not in `x`.
#' @examples
#' se <- selectGenes(exampleData("chiaretti"), "label", n_genes = 5)
#' fit <- limma::eBayes(limma::lmFit(SummarizedExperiment::assay(se), model.matrix(~ se$label)))
#' topGenes(se, fit, coef = 2)
#' plotVolcano(se, fit, coef = 2)
#' @export
topGenes <- function(x, fit, coef = NULL, ..., key = NULL, assay = NULL) {
  x <- with_results(x, assay)
  genes <- plain_columns(container(x)$genes(x))
  names <- intersect(paste0(key, if (!is.null(key)) "_", SCORE_COLUMNS), names(genes))
  if (!length(names)) fail("x has no gene scores", if (!is.null(key)) " under this key", ". Run selectGenes() first.")
  table <- top_table(x, fit, coef, ...)
  scores <- lapply(genes[names], `[`, as.integer(table[["row_in_x"]]))
  # A fit on x itself holds copies of the columns, which may be out of date.
  with_columns(table[!names(table) %in% c(names, "row_in_x")], scores)
}
