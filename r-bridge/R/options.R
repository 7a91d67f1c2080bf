# Options go to Python as they are, but for what the two languages write differently.

GENE_OPTIONS <- c("genes", "include", "exclude", "mask_var")
SAMPLE_OPTIONS <- c(groupby = "label", subject = "subject", covariates = "covariate", cv = "part")

snake_case <- function(names) {
  humps <- grepl("^[a-z]", names)
  replace(names, humps, tolower(gsub("([a-z])[.]?([A-Z])|([a-z])[.]([a-z])", "\\1\\3_\\2\\4", names[humps])))
}

zero_based <- function(positions, n, name) {
  wrong <- is.na(positions) | positions < 1 | positions > n | positions %% 1 != 0
  if (any(wrong)) fail(name, " has the position ", positions[wrong][1], ", but positions run from 1 to ", n, ".")
  I(as.integer(positions) - 1L)
}

gene_option <- function(genes, n, name) {
  if (is.numeric(genes)) return(zero_based(genes, n, name))
  if (is.logical(genes)) return(I(as.vector(genes & !is.na(genes))))
  if (anyNA(genes)) fail(name, " has NA among its gene ids.")
  if (is.factor(genes)) as.character(genes) else genes
}

python_options <- function(options, x = NULL) {
  if (sum(nzchar(names(options))) < length(options)) fail("Options need names, as in n_genes = 5.")
  names(options) <- snake_case(names(options))
  if (twice <- anyDuplicated(names(options))) fail("The option ", names(options)[twice], " is given twice.")
  for (name in intersect(GENE_OPTIONS, names(options))) {
    options[name] <- list(gene_option(options[[name]], nrow(shaped(x)), name))
  }
  classes <- names(options) %in% c("classes", "reference") & vapply(options, is.logical, NA)
  options[classes] <- lapply(options[classes], as.character)
  if (is.list(options[["cv"]])) {
    options$cv <- lapply(unname(options$cv), function(pair) lapply(unname(pair), zero_based, ncol(shaped(x)), "cv"))
  }
  if (is.list(options[["methods"]])) {
    options$methods <- lapply(options$methods, function(one) if (is.list(one)) python_options(one, x) else one)
  }
  if ("random_state" %in% names(options) && is.null(options$random_state)) {
    options$random_state <- sample.int(1e9, 1) # so that set.seed() rules
  }
  options
}

# The columns that an option gives by value, or NULL if it names columns.
given_columns <- function(value, option, samples, n) {
  if (option == "cv" && (is.list(value) || length(value) == 1)) return(NULL)
  are_names <- is.character(value) &&
    (length(value) == 1 || option == "covariates" && (length(value) != n || all(value %in% names(samples))))
  if (is.null(value) || isFALSE(value) || are_names) return(NULL)
  is_table <- option == "covariates" && (is.list(value) || length(dim(value)) == 2)
  columns <- if (is_table) as.data.frame(value) else structure(list(value), names = SAMPLE_OPTIONS[[option]])
  plain <- plain_columns(columns)
  if (length(plain) != length(columns) || any(lengths(plain) != n)) {
    fail(
      option, " must name a column of the sample annotation, or have a value for each of the ", n, " samples; got a ",
      class(value)[1], " of ", NROW(value),
      if (is.atomic(value) && NROW(value) != n) ". Samples belong in columns", "."
    )
  }
  lapply(plain, unname)
}

# Python takes names of columns only. Vectors become columns that travel with the object, for later calls.
name_sample_options <- function(x, options) {
  for (option in intersect(names(SAMPLE_OPTIONS), names(options))) {
    delayedAssign("samples", sample_columns(x))
    columns <- given_columns(options[[option]], option, samples, ncol(shaped(x)))
    if (is.null(columns)) next
    names(columns) <- vapply(names(columns), function(name) {
      same <- vapply(samples, function(column) identical(unname(column), columns[[name]]), NA)
      known <- names(samples)[same & (option == "groupby" | startsWith(as.character(names(samples)), name))]
      c(known, rev(make.unique(c(names(samples), name), "_")))[1]
    }, "")
    options[[option]] <- names(columns)
    x <- with_given(x, columns[setdiff(names(columns), names(samples))])
  }
  list(x = x, options = options)
}

with_given <- function(x, columns) {
  if (!length(columns)) return(x)
  kind <- container(x)
  ids <- colnames(shaped(x))
  # Without names to match on, only the sample table follows the samples through subsetting.
  if (is.null(ids) || anyDuplicated(ids) || anyNA(ids)) return(kind$set_samples(x, columns))
  metadata <- as.list(kind$metadata(x))
  earlier <- sample_columns(x)[names(metadata[[GIVEN]])]
  metadata[[GIVEN]] <- with_columns(empty_table(ids), c(earlier, columns))
  kind$set_metadata(x, metadata)
}
