# The plots of all genes, and of the panel's genes by sample.

gene_names_layer <- function(panel) {
  named <- panel[!is.na(panel$name), ]
  if (!requireNamespace("ggrepel", quietly = TRUE)) {
    return(ggplot2::geom_text(mapped(label = "name"), named, size = 3, hjust = -0.15, check_overlap = TRUE))
  }
  ggrepel::geom_text_repel(
    mapped(label = "name"), named,
    size = 3, seed = 1, max.overlaps = Inf, min.segment.length = 0.3, segment.size = 0.2
  )
}

# The last group is grey. `under` are layers between the cloud and the panel.
gene_cloud <- function(data, x, y, under = NULL) {
  clouds <- levels(data$table$group)
  panel <- data$panel
  in_panel <- sprintf("panel (%d)", nrow(panel))
  panel$group <- rep(in_panel, nrow(panel))
  colours <- c(if (length(clouds) == 2) BLUE, GREY, VERMILION)
  new_plot(data, x = x, y = y) +
    ggplot2::geom_point(mapped(colour = "group"), size = 0.8, shape = 16) +
    under +
    ggplot2::geom_point(mapped(colour = "group"), panel, size = 2.2, shape = 16) +
    gene_names_layer(panel) +
    legend_scale("colour", c(clouds, if (nrow(panel)) in_panel), colours) +
    legend_below()
}

build_scores <- function(data) {
  rectangles <- ggplot2::geom_rect(
    mapped(xmax = "distinctiveness", ymax = "independence"), data$panel,
    xmin = 0, ymin = 0, fill = NA, colour = grDevices::adjustcolor(VERMILION, 0.4), linewidth = 0.3
  )
  # From the origin, or the areas would mislead; the margin on the right is for the names.
  plot <- gene_cloud(data, "distinctiveness", "independence", rectangles) +
    ggplot2::coord_cartesian(c(0, 1.25 * max(data$table$distinctiveness, 0.01)), c(0, 1.06), expand = FALSE)
  sized(plot, 5.5, 5)
}

build_sorted_scores <- function(data) {
  cut <- if (!is.null(data$cut)) {
    list(
      ggplot2::geom_vline(mapped(xintercept = "rank", linetype = "name"), as.data.frame(data$cut), colour = DARK),
      legend_scale("linetype", data$cut$name, "dashed")
    )
  }
  sized(gene_cloud(data, "rank", "score", cut) + ggplot2::scale_x_log10())
}

build_volcano <- function(data) {
  reach <- 1.1 * max(abs(data$table$log_fold_change), 0)
  plot <- gene_cloud(data, "log_fold_change", "minus_log10_p") + ggplot2::expand_limits(x = c(-reach, reach), y = 0)
  sized(plot, 5.5, 5)
}

build_snr <- function(data) {
  table <- data$table
  chosen <- ifelse(table$chosen > 0, paste(table$chosen, "chosen"), "")
  plot <- new_plot(data, x = "band", y = "genes") +
    ggplot2::geom_col(fill = BLUE) +
    ggplot2::geom_text(label = prettyNum(table$genes, big.mark = ","), vjust = -0.4, size = 3.5) +
    ggplot2::geom_text(label = chosen, vjust = -2.2, size = 3, colour = VERMILION) +
    ggplot2::scale_y_continuous(expand = ggplot2::expansion(c(0, 0.18)))
  sized(plot, max(5, nrow(table)), 3.5)
}

build_dependency <- function(data) {
  table <- data$table
  names <- c("true labels", "shuffled labels")
  data$table <- data.frame(
    gene = table$gene,
    labels = factor(rep(names, each = nrow(table)), names),
    dependency = c(table$dependency, table$dependency_shuffled)
  )
  plot <- new_plot(data, x = "gene", y = "dependency", colour = "labels", linetype = "labels", group = "labels") +
    (if (nrow(table) > 1) ggplot2::geom_line()) +
    ggplot2::geom_point(size = 2) +
    legend_scale("colour", names, c(BLUE, DARK)) +
    legend_scale("linetype", names, SERIES_DASHES) +
    ggplot2::expand_limits(y = 0:1) +
    x_name_theme(levels(table$gene))
  sized(plot, room_for(nrow(table), 6), 4)
}

annotation_bars <- function(bars, legend) {
  if (is.null(bars)) return(NULL)
  legend$name <- make.unique(legend$name, " #")
  list(
    ggplot2::geom_tile(data = bars, fill = grDevices::rgb(bars$red, bars$green, bars$blue), height = 0.7),
    # The fill scale is taken, so points that cannot be seen carry the legend.
    ggplot2::geom_point(mapped(colour = "name"), legend, x = 0, y = 0, alpha = 0, inherit.aes = FALSE),
    legend_scale(
      "colour", legend$name, legend$colour,
      guide = ggplot2::guide_legend(override.aes = list(alpha = 1, shape = 15, size = 4))
    )
  )
}

build_heatmap <- function(data) {
  classes <- data$classes
  limits <- c(-1, 1) * data$z_limit
  clipped <- function(z, range) pmin(pmax(z, range[1]), range[2])
  plot <- new_plot(data, x = "x", y = "row", width = "width") +
    ggplot2::geom_tile(mapped(fill = "z"), height = 1) +
    annotation_bars(data$bars, data$bar_legend) +
    ggplot2::scale_fill_gradientn(name = "z-score", colours = data$colours, limits = limits, oob = clipped) +
    names_on_x(classes$name, classes$start + classes$width / 2, limits = NULL) +
    names_on_y(data$rows) +
    without_axis_lines()
  sized(plot, room_for(nrow(classes), 7), room_for(max(length(data$rows), 1.5 * nrow(data$bar_legend)), 3.5))
}

build_expression_rows <- function(data) {
  classes <- levels(data$table$class)
  genes <- levels(data$table$gene)
  places <- data$places
  between <- function(from, to, ...) ggplot2::geom_linerange(mapped(x = "x", ymin = from, ymax = to), places, ...)
  plot <- new_plot(data) +
    ggplot2::geom_hline(yintercept = seq_along(genes) - 0.5, colour = "grey90", linewidth = 0.3) +
    between("floor", "median", colour = ifelse(places$is_highest, VERMILION, BLUE), linewidth = 3.5, alpha = 0.7) +
    between("low", "high", colour = GREY, linewidth = 0.2) +
    between("first_quartile", "third_quartile", colour = DARK, linewidth = 0.4) +
    names_on_x(classes) +
    names_on_y(genes, sec.axis = ggplot2::dup_axis(name = data$ranges_label, labels = data$ranges)) +
    ggplot2::theme(axis.title.y.right = ggplot2::element_text(margin = ggplot2::margin(l = 12)))
  sized(plot, 1 + room_for(length(classes), 6), room_for(1.5 * length(genes), 4))
}

build_expression <- function(data) {
  if (!is.null(data$places)) return(build_expression_rows(data))
  table <- data$table
  genes <- levels(table$gene)
  plot <- new_plot(data, x = "x", colour = "class") +
    ggplot2::geom_vline(xintercept = seq_along(genes)[-1] - 1.5, colour = "grey90", linewidth = 0.3) +
    ggplot2::geom_linerange(mapped(ymin = "low", ymax = "high"), linewidth = 0.3, show.legend = FALSE) +
    ggplot2::geom_crossbar(
      mapped(y = "median", ymin = "first_quartile", ymax = "third_quartile", fill = "class", group = "x"),
      width = data$box_width, alpha = 0.35, linewidth = 0.2, show.legend = FALSE
    ) +
    ggplot2::geom_point(mapped(y = "value"), data$dots, size = 0.6, shape = 16, show.legend = FALSE) +
    ggplot2::geom_point(mapped(y = "median", shape = "class", fill = "class"), colour = "black", size = 2) +
    series_scales(levels(table$class)) +
    names_on_x(genes)
  sized(plot, max(5, 2.5 + 0.2 * length(genes) + 0.13 * nrow(table)), 4.5)
}

build_samples <- function(data) {
  table <- data$table
  classes <- levels(table$class)
  size <- dot_size(nrow(table))
  medians <- if (!is.null(data$medians)) {
    ggplot2::geom_point(mapped(fill = "class"), data$medians, colour = "black", size = 4, show.legend = FALSE)
  }
  key <- c(sprintf("Hollow: boundary (%s)", prettyNum(sum(table$boundary), big.mark = ",")), "Large: class median")
  plot <- new_plot(data, x = "x", y = "y", colour = "class", shape = "class") +
    ggplot2::geom_point(mapped(fill = "class"), table[!table$boundary, ], size = size, show.legend = TRUE) +
    ggplot2::geom_point(data = table[table$boundary, ], size = size, fill = NA, show.legend = FALSE) +
    medians +
    series_scales(classes) +
    ggplot2::labs(caption = paste(key[c(TRUE, !is.null(medians))], collapse = ". "))
  if (!data$is_one_gene) return(sized(plot, 6.5, 5))
  plot <- plot + names_on_y(classes, limits = c(length(classes) - 0.5, -0.5)) + ggplot2::theme(legend.position = "none")
  sized(plot, 6, room_for(2 * length(classes), 3))
}
