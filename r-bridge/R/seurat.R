# One assay of a Seurat object as a container, whose layers are what the others call assays. The Python package reads
# this file too. Slots are used where the accessors would copy the matrix.

seurat_assay <- function(object, assay) {
  need("SeuratObject")
  is_named <- is.character(assay) && length(assay) == 1 && assay %in% names(object@assays)
  assay <- if (is_named) assay else SeuratObject::DefaultAssay(object)
  structure(list(object = object, assay = assay), class = "seurat_assay")
}

# The default assay goes first.
assay_with_results <- function(object) {
  assays <- union(SeuratObject::DefaultAssay(object), names(object@assays))
  Find(function(assay) length(stored_results(seurat_assay(object, assay))) > 0, assays)
}

is_version_5 <- function(assay) inherits(assay, "StdAssay")

stored_layers <- function(assay) {
  if (is_version_5(assay)) assay@layers else list(counts = assay@counts, data = assay@data, scale.data = assay@scale.data)
}

# Those with every gene and cell, the normalised one first. Layers that split() has cut by sample count as one.
seurat_layers <- function(x) {
  layers <- stored_layers(shaped(x))
  size <- dim(shaped(x))
  whole <- names(Filter(function(values) all(dim(values) == size), layers))
  in_pieces <- sub("[.].*", "", grep("^(counts|data)[.]", names(layers), value = TRUE))
  names <- union(whole, in_pieces)
  # Until NormalizeData(), version 3 has the counts in both places.
  if ("counts" %in% whole && identical(layers[["data"]], layers[["counts"]])) names <- setdiff(names, "data")
  union(intersect(c("data", "counts"), names), names)
}

seurat_values <- function(x, layer) stored_layers(shaped(x))[[layer]] %||% joined_layer(shaped(x), layer)

joined_layer <- function(assay, layer) {
  of_version_5 <- function(name) getExportedValue("SeuratObject", name)
  joined <- of_version_5("LayerData")(of_version_5("JoinLayers")(assay, layers = layer, new = layer), layer)
  joined[intersect(rownames(assay), rownames(joined)), intersect(colnames(assay), colnames(joined)), drop = FALSE]
}

gene_slot <- function(x) if (is_version_5(shaped(x))) "meta.data" else "meta.features"

# An assay may have only some of the object's cells.
cell_rows <- function(x) match(colnames(shaped(x)), rownames(x$object@meta.data))

CONTAINERS$seurat_assay <- list(
  assay_names = seurat_layers,
  assay = seurat_values,
  genes = function(x) methods::slot(shaped(x), gene_slot(x)),
  samples = function(x) {
    cells <- x$object@meta.data
    cells[["ident"]] <- cells[["ident"]] %||% unname(SeuratObject::Idents(x$object)[rownames(cells)])
    if (identical(rownames(cells), colnames(shaped(x)))) cells else cells[cell_rows(x), , drop = FALSE]
  },
  metadata = function(x) shaped(x)@misc,
  set_genes = function(x, columns) {
    genes <- container(x)$genes(x)
    if (!length(genes) && nrow(genes) != nrow(shaped(x))) genes <- data.frame(row.names = seq_len(nrow(shaped(x))))
    methods::slot(x$object@assays[[x$assay]], gene_slot(x)) <- with_columns(genes, columns)
    x
  },
  set_samples = function(x, columns) {
    in_assay <- match(seq_len(nrow(x$object@meta.data)), cell_rows(x))
    x$object@meta.data <- with_columns(x$object@meta.data, lapply(columns, `[`, in_assay))
    x
  },
  set_metadata = function(x, value) {
    x$object@assays[[x$assay]]@misc <- as.list(value)
    x
  }
)
