# Python sorts the classes by name. As factors in the user's order, they make tables with the right diagonal.
with_levels <- function(table, levels) {
  if (is.null(levels)) return(table)
  columns <- intersect(c("label", "predicted"), names(table))
  with_columns(table, lapply(table[columns], factor, as.character(levels)))
}

read_calls <- function(name, x, options) {
  x <- with_results(x, options[["assay"]])
  with_levels(read_results(name, x, options, values = FALSE), class_levels(x, "evaluate", options[["key"]]))
}

#' Tables of a selection
#'
#' `panelTable` lists the chosen genes in the order of choice, with their scores, the `dependency` after each, the
#' classes that each is `higher_in` and `lower_in`, and its `direction`. `substitutesTable` lists for each the genes
#' that would replace it best, and the share of the separation that each swap would `cost`.
#'
#' @param x The result of [selectGenes()].
#' @param ... Named options: `key`, which was given as `key_added`; `n_substitutes`.
#' @return A data.frame. Gene ids are the row names of `panelTable`, or its column `gene` if some repeat.
#' @examples
#' se <- selectGenes(exampleData("golub"), "label", n_genes = 3)
#' panelTable(se)
#' substitutesTable(se, n_substitutes = 2)
#' @export
panelTable <- function(x, ...) read_results("get.panel", x, list(...), values = FALSE)

#' @rdname panelTable
#' @export
substitutesTable <- function(x, ...) read_results("get.substitutes", x, list(...))

#' Tables of an evaluation
#'
#' @param x The result of [evaluateGenes()].
#' @param ... Named options: `key`, which was given as `key_added`.
#' @return A data.frame by `method` and `n_genes` (`NA` where the method chose).
#' * `evaluationTable`: `accuracy`, `balanced_accuracy` and `auc` with 95% intervals, and the panels' `stability`.
#' * `comparisonTable`: the paired `difference` in balanced accuracy from each `other` method.
#' * `predictionsTable`: every out-of-fold prediction.
#' * `confusionTable`: the `count` of each `label` and `predicted` class.
#' * `recallTable`: the share of each class that was called right.
#' * `frequencyTable`: the share of folds in which each `gene` was chosen.
#' @examples
#' se <- evaluateGenes(exampleData("golub"), "label", methods = c("panel", "snr"), n_genes = 5)
#' comparisonTable(se)
#' subset(predictionsTable(se), !correct)
#' @export
evaluationTable <- function(x, ...) read_results("get.evaluation", x, list(...), values = FALSE)

#' @rdname evaluationTable
#' @export
comparisonTable <- function(x, ...) read_results("get.comparison", x, list(...), values = FALSE)

#' @rdname evaluationTable
#' @export
predictionsTable <- function(x, ...) read_calls("get.predictions", x, list(...))

#' @rdname evaluationTable
#' @export
confusionTable <- function(x, ...) read_calls("get.confusion", x, list(...))

#' @rdname evaluationTable
#' @export
recallTable <- function(x, ...) read_results("get.recall", x, list(...), values = FALSE)

#' @rdname evaluationTable
#' @export
frequencyTable <- function(x, ...) read_results("get.frequency", x, list(...), values = FALSE)

#' Tables of the rough-set view
#'
#' @param x The result of [roughView()].
#' @inheritParams evaluationTable
#' @return A data.frame.
#' * `roughViewTable`: by `radius`, the `dependency` beside that for shuffled labels, and the `reduct_size`.
#' * `reductsTable`: the genes of each disjoint reduct.
#' * `boundaryTable`: the samples that may be mislabelled, worst first.
#' @examples
#' se <- roughView(exampleData("golub"), "label")
#' head(reductsTable(se))
#' boundaryTable(se)
#' @export
roughViewTable <- function(x, ...) read_results("get.rough_view", x, list(...), values = FALSE)

#' @rdname roughViewTable
#' @export
reductsTable <- function(x, ...) read_results("get.reducts", x, list(...), values = FALSE)

#' @rdname roughViewTable
#' @export
boundaryTable <- function(x, ...) read_results("get.boundary", x, list(...), values = FALSE)
