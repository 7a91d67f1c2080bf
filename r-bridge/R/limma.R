SCORE_COLUMNS <- c("snr", "distinctiveness", "independence", "score", "reduct")

# Where each gene of the fit is in x, or NA.
fit_rows <- function(x, fit) {
  ours <- gene_ids(x, container(x)$genes(x))
  theirs <- rownames(fit$coefficients)
  if (is.null(theirs)) {
    if (is.null(rownames(shaped(x))) && nrow(fit) == length(ours)) return(seq_along(ours))
    fail("The fit has no gene ids to join on. Give the matrix row names before lmFit().")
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

# limma's table, and the row of x for each of its rows.
limma_table <- function(x, fit, coef, ..., genelist = fit$genes) {
  need("limma")
  if (!inherits(fit, "MArrayLM")) fail("fit must come from limma's eBayes(); got a ", class(fit)[1], ".")
  if (!is.null(genelist) && is.null(dim(genelist))) genelist <- data.frame(ID = genelist)
  rows <- data.frame(row_in_x = fit_rows(x, fit))
  genelist <- if (length(genelist)) cbind(genelist, rows) else rows
  top <- if (is.null(fit$treat.lfc)) limma::topTable else limma::topTreat
  table <- top(fit, coef = coef, genelist = genelist, ...)
  list(limma = table[names(table) != "row_in_x"], rows = table[["row_in_x"]])
}

#' limma's table with the gene scores beside it
#'
#' The fit may be on filtered or reordered genes: they are joined by id. Ids that repeat are joined only if both lists
#' are identical.
#'
#' @param x The result of [selectGenes()].
#' @param fit A limma fit after `eBayes`.
#' @param coef,... As in `limma::topTable`, such as `number` and `sort.by`.
#' @param key What was given to [selectGenes()] as `key_added`.
#' @return The data.frame of `topTable` with `snr`, `distinctiveness`, `independence`, `score` and `reduct`, which
#'   are `NA` for a gene that is not in `x`.
#' @examples
#' se <- selectGenes(exampleData("chiaretti"), "label", n_genes = 5)
#' fit <- limma::eBayes(limma::lmFit(SummarizedExperiment::assay(se), model.matrix(~ se$label)))
#' topGenes(se, fit, coef = 2)
#' plotVolcano(se, fit, coef = 2)
#' @export
topGenes <- function(x, fit, coef = NULL, ..., key = NULL) {
  x <- as_container(x)
  genes <- plain_columns(container(x)$genes(x))
  names <- intersect(paste0(key, if (!is.null(key)) "_", SCORE_COLUMNS), names(genes))
  if (!length(names)) fail("x has no gene scores", if (!is.null(key)) " under this key", ". Run selectGenes() first.")
  table <- limma_table(x, fit, coef, ...)
  # A fit on x itself holds copies of the columns, which may be out of date.
  with_columns(table$limma[setdiff(names(table$limma), names)], lapply(genes[names], `[`, as.integer(table$rows)))
}
