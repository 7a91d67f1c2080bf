# What edgeR, DESeq2 and scran have worked out about the depth of counts. The Python package reads this file too.

# One factor for each sample, or one for each gene and sample, or NULL.
count_factors <- function(x) {
  if (inherits(x, "DGEList")) return(edger_factors(x))
  if (inherits(x, "DESeqDataSet") && "normalizationFactors" %in% container(x)$assay_names(x)) {
    return(as.matrix(container(x)$assay(x, "normalizationFactors")))
  }
  container(x)$samples(x)[["sizeFactor"]]
}

edger_factors <- function(x) {
  if (!is.null(x[["offset"]])) {
    factors <- exp(as.matrix(edgeR::makeCompressedMatrix(x$offset, dim(x), byrow = TRUE)))
    return(if (isTRUE(all(t(factors) == factors[1, ]))) factors[1, ] else factors)
  }
  # Before calcNormFactors() there are only library sizes, which know nothing of composition. Python does better.
  if (any(x$samples$norm.factors != 1)) x$samples$lib.size * x$samples$norm.factors
}

# tximport's lengths, which DESeq2 would put into its factors. NULL if there are none.
relative_lengths <- function(x) {
  if (!inherits(x, "DESeqDataSet") || !"avgTxLength" %in% container(x)$assay_names(x)) return(NULL)
  lengths <- as.matrix(container(x)$assay(x, "avgTxLength"))
  lengths / exp(rowMeans(log(lengths)))
}

# Python takes one factor for each sample. What differs between its genes is divided out of the counts here.
with_count_factors <- function(parts, x) {
  if (inherits(x, c("DGEList", "DESeqDataSet"))) parts$metadata[[VALUES]] <- "counts"
  factors <- count_factors(x)
  if (is.null(factors)) {
    if (inherits(x, "DGEList")) parts$samples$norm.factors <- NULL # all are 1, and say nothing
    return(with_corrected_counts(parts, relative_lengths(x)))
  }
  if (!is.matrix(factors)) {
    parts$samples$size_factor <- parts$samples[["size_factor"]] %||% unname(factors)
    return(parts)
  }
  if (!all(is.finite(factors) & factors > 0)) fail("Some normalisation factors or offsets are missing or not finite.")
  by_sample <- unname(exp(colMeans(log(factors))))
  parts$samples$size_factor <- by_sample
  with_corrected_counts(parts, sweep(factors, 2, by_sample, "/"))
}

with_corrected_counts <- function(parts, corrections) {
  if (is.null(corrections)) return(parts)
  parts$assays$raw_counts <- parts$assays$counts
  parts$assays$counts <- as.matrix(parts$assays$counts) / corrections
  parts
}
