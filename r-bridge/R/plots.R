# A bitmap device shrinks a finer image badly, so it gets its own resolution.
fitting_dpi <- function(file) {
  is_bitmap <- is.null(file) && grepl("png|jpeg|tiff|bmp|X11", names(grDevices::dev.cur()))
  if (is_bitmap) grDevices::dev.size("px")[1] / grDevices::dev.size("in")[1] else 200
}

draw <- function(name, x, options, file, dpi) {
  if (is.null(dpi)) dpi <- fitting_dpi(file)
  # A failed call should leave the device alone, so the page is only measured here.
  room <- if (is.null(file) && grDevices::dev.cur() > 1) graphics::par("fin") else c(7, 7)
  options <- c(options, list(file = if (!is.null(file)) path.expand(file), dpi = dpi, room = room))
  image <- read_results(name, x, options)
  if (!is.null(file)) return(invisible(file))
  margins <- graphics::par(mar = rep(0, 4))
  on.exit(graphics::par(margins))
  graphics::plot.new()
  graphics::plot.window(c(0, image$dim[2]), c(0, image$dim[1]), asp = 1, xaxs = "i", yaxs = "i")
  raster <- structure(image$pixels, dim = image$dim, class = "nativeRaster", channels = 4L)
  graphics::rasterImage(raster, 0, 0, image$dim[2], image$dim[1])
  invisible()
}

#' Plots of stored results
#'
#' Each draws an image on the current graphics device, and honours `par(mfrow)`. For vector graphics, pass a `file`.
#'
#' After [selectGenes()]:
#' * `plotScores`: distinctiveness against independence, with the chosen genes' rectangles (`n_labels`).
#' * `plotSortedScores`: their product from the highest down, with the cut (`n_labels`).
#' * `plotSnr`: the number of genes in each band of signal-to-noise ratio (`bands`).
#' * `plotDependency`: the dependency as genes are added, beside that for shuffled labels.
#' * `plotPanelHeatmap`: the panel's genes by samples (`cmap`).
#' * `plotPanelExpression`: each gene's values by class (`genes`).
#' * `plotSamples`: the samples in the panel's space, with the boundary marked.
#' * `plotVolcano`: a test's fold changes and p-values, with the panel marked (`alpha`, `n_labels`).
#'
#' After [evaluateGenes()]:
#' * `plotEvaluation`: accuracy or AUC by panel size, with intervals (`metric`, `classifier`).
#' * `plotFrequency`: the share of folds in which each gene was chosen (`method`, `n_genes`, `n_top`).
#'
#' @param x An object with results.
#' @param ... Named options: those in brackets below, and `key`, which was given as `key_added`.
#' @param file Write to this .pdf, .svg or .png file instead of drawing.
#' @param dpi Dots per inch of the image; by default those of a bitmap device, or else 200.
#' @param fit,coef A test of limma, edgeR or DESeq2 and one of its coefficients, as in [topGenes()]. Without a fit,
#'   the genes' own columns `logFC` and `P.Value` are used.
#' @return `file`, invisibly.
#' @examples
#' se <- selectGenes(exampleData("golub"), "label", n_genes = 5)
#' plotScores(se)
#' plotPanelHeatmap(se, file = tempfile(fileext = ".pdf"))
#' @export
plotScores <- function(x, ..., file = NULL, dpi = NULL) draw("pl.scores", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotSortedScores <- function(x, ..., file = NULL, dpi = NULL) draw("pl.sorted_scores", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotSnr <- function(x, ..., file = NULL, dpi = NULL) draw("pl.snr", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotDependency <- function(x, ..., file = NULL, dpi = NULL) draw("pl.dependency", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotPanelHeatmap <- function(x, ..., file = NULL, dpi = NULL) draw("pl.heatmap", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotPanelExpression <- function(x, ..., file = NULL, dpi = NULL) draw("pl.expression", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotSamples <- function(x, ..., file = NULL, dpi = NULL) draw("pl.samples", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotEvaluation <- function(x, ..., file = NULL, dpi = NULL) draw("pl.evaluation", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotFrequency <- function(x, ..., file = NULL, dpi = NULL) draw("pl.frequency", x, list(...), file, dpi)

#' @rdname plotScores
#' @export
plotVolcano <- function(x, fit = NULL, coef = NULL, ..., file = NULL, dpi = NULL) {
  x <- with_results(x, list(...)[["assay"]])
  if (!is.null(fit)) x <- container(x)$set_genes(x, volcano_columns(x, fit, coef))
  draw("pl.volcano", x, list(...), file, dpi)
}
