# Python's messages in R's words.

# The others follow a rule: tl.rough_view is roughView, get.panel is panelTable and pl.scores is plotScores.
IRREGULAR_NAMES <- c(
  tl.select = "selectGenes", tl.evaluate = "evaluateGenes", pl.heatmap = "plotPanelHeatmap",
  pl.expression = "plotPanelExpression", read = "readExpression", report = "writeReport",
  Panel.from_adata = "genePanel", Panel.load = "loadPanel"
)

r_function_name <- function(python) {
  words <- sub("^get[.](.*)", "\\1_table", sub("^pl[.]", "plot_", sub("^(tl|pp)[.]", "", python)))
  regular <- gsub("_(.)", "\\U\\1", words, perl = TRUE)
  ifelse(python %in% names(IRREGULAR_NAMES), IRREGULAR_NAMES[python], regular)
}

# Patterns and what replaces them, in this order.
R_WORDS <- c(
  "Run rg[.]r[.]limma.* first" = "Pass a test as fit",
  "\\w+\\(\\) got an unexpected keyword argument" = "There is no option",
  "Samples belong in rows" = "Samples belong in columns",
  "\\badata[.]T\\b" = "t()",
  " \\((obs|var)\\)" = "",
  "\\b(in|of) obs\\b(?![[/])" = "\\1 the sample annotation",
  "\\b(in|of) var\\b(?![[/])" = "\\1 the gene annotation",
  "\\bobs\\[('.*?')\\]" = "the sample column \\1",
  "\\bvar\\[('.*?')\\]" = "the gene column \\1",
  "\\buns\\[('.*?')\\]" = "the metadata entry \\1",
  "\\ban earlier the\\b" = "an earlier",
  "\\ba layer\\b" = "an assay",
  "\\blayer(s?)\\b" = "assay\\1",
  "\\badata\\b" = "x",
  "\\bNone\\b(?! of)" = "NULL",
  "\\bTrue\\b" = "TRUE",
  "\\bFalse\\b" = "FALSE",
  "(?<=[= ])\\[([^][]*)\\]" = "c(\\1)"
)

# What stands in quotes, or is a path, is the user's own text.
OWN_TEXT <- "(?:(?<!\\w)'[^']*'|\"[^\"]*\"|[^\\s\\[']*/\\S+)(*SKIP)(*FAIL)|"

in_r_words <- function(text) {
  for (pattern in names(R_WORDS)) text <- gsub(paste0(OWN_TEXT, pattern), R_WORDS[[pattern]], text, perl = TRUE)
  found <- gregexpr(paste0(OWN_TEXT, "\\brg(?:[.]\\w+)+(?:\\(\\))?"), text, perl = TRUE)
  python <- gsub("^rg[.]|\\(\\)$", "", regmatches(text, found)[[1]])
  regmatches(text, found) <- list(sprintf("%s()", r_function_name(python)))
  text
}
