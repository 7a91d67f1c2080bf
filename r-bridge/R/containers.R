# What the accepted classes have in common. The Python package reads this file too, so it may use only base R.

fail <- function(...) stop(..., call. = FALSE)

need <- function(package) {
  if (!requireNamespace(package, quietly = TRUE)) {
    fail("The R package ", package, " is missing. In R: BiocManager::install(\"", package, "\")")
  }
}

empty_table <- function(ids) {
  if (anyDuplicated(ids) || anyNA(ids)) return(data.frame(ID = ids))
  structure(list(), names = character(), row.names = ids, class = "data.frame")
}

# A NULL removes its column.
with_columns <- function(table, columns) {
  for (name in names(columns)) table[[name]] <- columns[[name]]
  table
}

# limma's and edgeR's classes are lists, in which either table may be absent.
list_container <- function(values, samples) {
  setter <- function(slot, side) {
    function(x, columns) {
      ids <- ids_of(dimnames(x[[values]])[[side]], dim(x[[values]])[side])
      x[[slot]] <- with_columns(if (is.null(x[[slot]])) empty_table(ids) else as.data.frame(x[[slot]]), columns)
      x
    }
  }
  list(
    assay_names = function(x) values,
    assay = function(x, name) x[[values]],
    genes = function(x) as.data.frame(x[["genes"]]),
    samples = function(x) as.data.frame(x[[samples]]),
    metadata = function(x) {
      if (is.null(attr(x, "metadata"))) attr(x[["genes"]], "metadata") else attr(x, "metadata")
    },
    set_genes = setter("genes", 1),
    set_samples = setter(samples, 2),
    set_metadata = function(x, value) {
      # voom() hands on $genes alone, and an evaluation must still know where its columns came from.
      if (isS4(x) && !is.null(x[["genes"]]) && SOURCES %in% names(value)) attr(x$genes, "metadata") <- value[SOURCES]
      `attr<-`(x, "metadata", if (length(value)) value) # as an element, it would be printed in full
    }
  )
}

CONTAINERS <- list(
  SummarizedExperiment = list(
    assay_names = function(x) {
      stored <- SummarizedExperiment::assays(x, withDimnames = FALSE)
      names <- if (is.null(names(stored))) character(length(stored)) else names(stored)
      ifelse(nzchar(names), names, paste0("assay", seq_along(names)))
    },
    assay = function(x, name) {
      SummarizedExperiment::assays(x, withDimnames = FALSE)[[match(name, container(x)$assay_names(x))]]
    },
    genes = function(x) SummarizedExperiment::rowData(x, use.names = FALSE),
    samples = function(x) SummarizedExperiment::colData(x),
    metadata = function(x) S4Vectors::metadata(x),
    set_genes = function(x, columns) {
      SummarizedExperiment::`rowData<-`(x, value = with_columns(container(x)$genes(x), columns))
    },
    set_samples = function(x, columns) {
      SummarizedExperiment::`colData<-`(x, value = with_columns(container(x)$samples(x), columns))
    },
    set_metadata = function(x, value) S4Vectors::`metadata<-`(x, value = value)
  ),
  ExpressionSet = list(
    assay_names = function(x) union("exprs", Biobase::assayDataElementNames(x)),
    assay = function(x, name) Biobase::assayDataElement(x, name),
    genes = function(x) Biobase::fData(x),
    samples = function(x) Biobase::pData(x),
    metadata = function(x) Biobase::notes(x),
    set_genes = function(x, columns) Biobase::`fData<-`(x, with_columns(Biobase::fData(x), columns)),
    set_samples = function(x, columns) Biobase::`pData<-`(x, with_columns(Biobase::pData(x), columns)),
    set_metadata = function(x, value) Biobase::`notes<-`(x, as.list(value))
  ),
  EList = list_container("E", "targets"),
  DGEList = list_container("counts", "samples"),
  matrix_with_results = list_container("values", "samples")
)

# A matrix has no room for results, so it is wrapped in a list that has.
wrapped_matrix <- function(values) structure(list(values = values), class = "matrix_with_results")

# For dim() and dimnames(), which a wrapped matrix lacks.
shaped <- function(x) if (inherits(x, "matrix_with_results")) x$values else x

container_name <- function(x) {
  # Loading the class's package lets inherits() see its parents, in an object fresh from a file too.
  package <- attr(class(x), "package")
  if (!is.null(package) && package != ".GlobalEnv") need(package)
  Find(function(name) inherits(x, name), names(CONTAINERS))
}

container <- function(x) CONTAINERS[[container_name(x)]]

is_matrix <- function(x) {
  if (is.data.frame(x)) return(length(x) && all(vapply(x, is.numeric, NA)))
  if (isS4(x)) length(dim(x)) == 2 && !inherits(x, "List") && !is.list(x) else is.matrix(x) && is.numeric(x)
}

as_container <- function(x) {
  if (!is.null(container_name(x))) return(x)
  if (is.data.frame(x) && !is.null(attr(x, "roughgenes"))) return(from_result_table(x))
  if (is_matrix(x)) return(wrapped_matrix(if (is.data.frame(x)) as.matrix(x) else x))
  fail(
    "Expected a SummarizedExperiment, SingleCellExperiment, ExpressionSet, EList, DGEList or numeric matrix, with ",
    "genes in rows; got a ", if (is.matrix(x)) paste(typeof(x), ""), class(x)[1],
    if (is.data.frame(x)) " with columns that are not numbers", "."
  )
}

# The data.frame that a matrix gave. One by gene may have been cut or reordered since.
from_result_table <- function(table) {
  x <- attr(table, "roughgenes")
  attr(table, "roughgenes") <- NULL
  if (!x$by_gene) return(x)
  rows <- match(rownames(table), rownames(x$genes))
  if (anyNA(rows)) fail("The rows of this result have been renamed, so they no longer match its matrix.")
  if (!identical(rows, seq_len(nrow(x$values)))) {
    x$values <- `rownames<-`(x$values[rows, , drop = FALSE], ids_of(rownames(x$values), nrow(x$values))[rows])
  }
  x$genes <- table
  x
}

ids_of <- function(names, n) {
  if (is.null(names)) return(as.character(seq_len(n)))
  if (anyNA(names)) replace(names, is.na(names), "NA") else names
}

plain_columns <- function(table) {
  columns <- lapply(if (isS4(table)) table@listData else table, function(column) {
    if (inherits(column, "Rle")) column <- S4Vectors::decode(column)
    if (inherits(column, c("Date", "POSIXt"))) as.character(column) else column
  })
  is_plain <- function(column) {
    typeof(column) %in% c("logical", "integer", "double", "character") && NCOL(column) == 1
  }
  columns[vapply(columns, is_plain, NA) & !duplicated(names(columns))]
}

plain_matrix <- function(values) {
  if (is.matrix(values) && !is.numeric(values)) fail("The assay holds ", typeof(values), " values, not numbers.")
  if (is.matrix(values) || inherits(values, "dgCMatrix")) return(values)
  if (!inherits(values, "sparseMatrix")) return(plain_matrix(as.matrix(values)))
  Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), values)
}

chosen_assay <- function(x, assay, preferred = "logcounts") {
  names <- container(x)$assay_names(x)
  if (!length(names)) fail("The object has no assay.")
  if (is.null(assay)) return(c(intersect(preferred, names), names)[1])
  found <- if (is.numeric(assay)) names[assay] else assay
  if (length(found) != 1 || !found %in% names) {
    fail("There is no assay ", deparse(assay), "; there are: ", toString(names), ".")
  }
  found
}

# Which labels each gene column was derived from.
SOURCES <- "roughgenes_sources"
# Labels and the like that were passed as vectors are kept under this name, out of the user's sample table.
GIVEN <- "roughgenes_given"
# Genes without names are known by this column, which follows them through subsetting.
ROW_NUMBER <- "roughgenes_row"

gene_ids <- function(x, genes) {
  names <- rownames(shaped(x))
  if (is.null(names) && !is.null(genes[[ROW_NUMBER]])) names <- as.character(genes[[ROW_NUMBER]])
  ids_of(names, nrow(shaped(x)))
}

stored_results <- function(x) {
  metadata <- container(x)$metadata(x)
  is_record <- function(value) is.list(value) && all(c("format", "result", "version") %in% names(value))
  metadata[vapply(metadata, is_record, NA) | names(metadata) == SOURCES]
}

recorded_assays <- function(x) unique(unlist(lapply(stored_results(x), function(record) record$params$layer)))

sample_columns <- function(x) {
  columns <- plain_columns(container(x)$samples(x))
  given <- container(x)$metadata(x)[[GIVEN]]
  if (is.null(given)) return(columns)
  c(columns, given[match(colnames(shaped(x)), rownames(given)), setdiff(names(given), names(columns)), drop = FALSE])
}

# Python would call logical classes "True" and "False", which equal nothing in R.
with_spelled_labels <- function(samples, groupby, results) {
  recorded <- lapply(results, function(record) if ("TRUE" %in% record$params$classes) record$params$groupby)
  for (name in intersect(c(groupby, unlist(recorded)), names(samples))) {
    if (is.logical(samples[[name]])) samples[[name]] <- factor(samples[[name]])
  }
  samples
}

size_factors <- function(x, samples) {
  if (inherits(x, "DGEList")) samples[["lib.size"]] * samples[["norm.factors"]] else samples[["sizeFactor"]]
}

# What Python makes an AnnData of. The first assay becomes X.
object_parts <- function(x, assays, groupby = NULL) {
  kind <- container(x)
  genes <- plain_columns(kind$genes(x))
  results <- stored_results(x)
  samples <- with_spelled_labels(sample_columns(x), groupby, results)
  values <- lapply(structure(assays, names = assays), function(name) plain_matrix(kind$assay(x, name)))
  size <- dim(values[[1]])
  if (!all(size)) fail("The object has ", size[1], " genes and ", size[2], " samples.")
  # Size factors describe the raw counts, not a TPM or other assay beside them.
  if ("counts" %in% assays && is.null(samples[["size_factor"]])) samples$size_factor <- size_factors(x, samples)
  list(
    assays = values,
    layers = setdiff(assays, "X"),
    gene_ids = gene_ids(x, genes),
    sample_ids = ids_of(colnames(shaped(x)), size[2]),
    genes = genes,
    samples = samples,
    metadata = results
  )
}
