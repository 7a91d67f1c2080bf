# One limma analysis. `values` has genes in rows, and `class` counts from 1. `contrast` has a weight for each class;
# NULL asks whether any classes differ.
limma_table <- function(values, class, covariates, subjects, counts, size_factors, genes, contrast, trend, robust) {
  need("limma")
  classes <- diag(max(class))[class, , drop = FALSE]
  terms <- if (is.null(contrast)) list(kept = 1, tested = classes[, -1]) else contrast_terms(classes, contrast)
  null_design <- independent_columns(cbind(matrix(terms$kept, length(class)), covariates))
  design <- unname(cbind(null_design, terms$tested))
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
  correlation <- correlation_of(y)
  fitted <- function(design) limma::lmFit(y, design, block = block, correlation = correlation)
  fit <- limma::eBayes(fitted(design), trend = trend, robust = robust)
  if (is.null(contrast)) return(moderated_f(fit, fitted(null_design)))
  limma::topTable(fit, ncol(design), Inf, sort.by = "none")
}

# The class means, rewritten so that the contrast is a coefficient of its own. contrasts.fit() is only approximate when
# genes have weights or gaps. As the last column, the coefficient is NA for a gene whose gaps leave it undetermined.
contrast_terms <- function(classes, contrast) {
  pivot <- which.max(abs(contrast))
  tested <- classes[, pivot] / contrast[pivot]
  list(kept = classes[, -pivot] - outer(classes[, pivot], contrast[-pivot] / contrast[pivot]), tested = tested)
}

# From each gene's own sums of squares. limma's F is the same for complete log values. With weights or gaps it is
# approximate, and depends on which class comes first.
moderated_f <- function(fit, null_fit) {
  squares <- function(fit) ifelse(fit$df.residual > 0, fit$sigma^2 * fit$df.residual, 0)
  df <- null_fit$df.residual - fit$df.residual
  f <- ifelse(df > 0, pmax(squares(null_fit) - squares(fit), 0) / df / fit$s2.post, NA)
  p <- stats::pf(f, df, fit$df.prior + fit$df.residual, lower.tail = FALSE)
  data.frame(AveExpr = fit$Amean, F = f, P.Value = p, adj.P.Val = stats::p.adjust(p, "BH"))
}

independent_columns <- function(design) {
  decomposed <- qr(design)
  unname(design[, sort(decomposed$pivot[seq_len(decomposed$rank)]), drop = FALSE])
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
