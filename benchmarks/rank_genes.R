# A peer's best genes, one column number (from 0) to a line: Rscript rank_genes.R PEER FOLDER N_SAMPLES N_GENES SIZE.
# FOLDER holds the matrix and the labels as raw bytes.
arguments <- commandArgs(TRUE)
folder <- arguments[2]
n_samples <- as.integer(arguments[3])
n_genes <- as.integer(arguments[4])
size <- as.integer(arguments[5])
x <- matrix(readBin(file.path(folder, "x"), "double", n_samples * n_genes), n_samples, byrow = TRUE)
y <- factor(readBin(file.path(folder, "y"), "integer", n_samples))

by_limma <- function() {
  fit <- limma::eBayes(limma::lmFit(t(x), model.matrix(~y)))
  order(fit[, -1]$F, decreasing = TRUE)
}

# The order of entry on a lasso path; genes that enter together, by their size at that step.
entry_order <- function(path) {
  sizes <- abs(as.matrix(path)) * apply(x, 2, sd)
  entered <- which(rowSums(sizes) > 0)
  step <- max.col(sizes[entered, , drop = FALSE] > 0, "first")
  entered[order(step, -sizes[cbind(entered, step)])]
}

# Several classes take turns, which makes far better small panels than one order for all.
by_glmnet <- function() {
  family <- if (nlevels(y) > 2) "multinomial" else "binomial"
  orders <- lapply(c(glmnet::glmnet(x, y, family)$beta), entry_order)
  turns <- unlist(lapply(orders, seq_along))
  unique(unlist(orders)[order(turns)])
}

ranking <- suppressWarnings(switch(arguments[1],
  "limma" = by_limma(),
  "glmnet" = by_glmnet(),
  "praznik MRMR" = praznik::MRMR(as.data.frame(x), y, size)$selection,
  "praznik JMI" = praznik::JMI(as.data.frame(x), y, size)$selection
))
cat(head(ranking, size) - 1L, sep = "\n")
