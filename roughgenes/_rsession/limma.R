# One limma analysis. `values` has genes in rows; `class` counts from 1, the reference.
limma_table <- function(values, class, covariates, subjects, counts, size_factors, genes, contrast, trend, robust) {
  need("limma")
  n_classes <- max(class)
  design <- cbind(1, diag(n_classes)[class, -1, drop = FALSE], covariates)
  decomposed <- qr(design)
  design <- design[, sort(decomposed$pivot[seq_len(decomposed$rank)]), drop = FALSE]
  colnames(design) <- paste0("term", seq_len(ncol(design)))
  block <- if (is_block(subjects, design)) subjects
  correlation_of <- function(y) {
    if (is.null(block)) return(NULL)
    need("statmod")
    limma::duplicateCorrelation(y, design, block = block)$consensus.correlation
  }

  y <- values[genes, , drop = FALSE]
  if (counts) {
    sizes <- voom_sizes(values, size_factors)
    voomed <- function(...) limma::voom(values[genes, , drop = FALSE], design, lib.size = sizes, ...)
    y <- voomed()
    if (!is.null(block)) y <- voomed(block = block, correlation = correlation_of(y))
  }
  fit <- limma::lmFit(y, design, block = block, correlation = correlation_of(y))
  coef <- 2:n_classes
  if (!is.null(contrast)) {
    fit <- limma::contrasts.fit(fit, c(sum(contrast), contrast[-1], numeric(ncol(design) - n_classes)))
    coef <- 1
  }
  table <- limma::topTable(limma::eBayes(fit, trend = trend, robust = robust), coef, Inf, sort.by = "none")
  table[!startsWith(names(table), "term")]
}

# Subjects that never repeat, or that the covariates already hold, leave no correlation to estimate.
is_block <- function(subjects, design) {
  anyDuplicated(subjects) && qr(cbind(design, outer(subjects, unique(subjects), "==")))$rank > ncol(design)
}

voom_sizes <- function(counts, size_factors) {
  libraries <- colSums(counts)
  if (any(libraries == 0)) fail(sum(libraries == 0), " samples have no counts, so voom cannot scale them. Drop them.")
  if (!is.null(size_factors)) return(effective_sizes(libraries, size_factors))
  need("edgeR")
  libraries * edgeR::calcNormFactors(counts)
}
