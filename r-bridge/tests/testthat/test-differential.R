se <- selected(n_genes = 3)

test_that("topGenes is topTable with the scores, joined by id", {
  fit <- limma_fit(log_values()[c(40:2, 55), ])
  top <- topGenes(se, fit, 2, number = Inf)
  expect_equal(top[1:6], topTable(fit, 2, Inf))
  expect_equal(top[SCORES], as.data.frame(rowData(se)[rownames(top), ]))
  expect_equal(dim(topGenes(se, fit, 2, number = 1)), c(1, 11))
  expect_equal(nrow(topGenes(se, fit, 2, p.value = 1e-300)), 0)
  expect_true(is.na(topGenes(se[-2, ], fit, 2)["g2", "reduct"]))
  expect_equal(topGenes(se, treat(fit), 2)[1:5], topTreat(treat(fit), 2))
})

test_that("topGenes takes an F-test, and a fit that carries the scores already", {
  elist <- quiet(selectGenes(new("EList", list(E = log_values())), label))
  fit <- eBayes(lmFit(elist, model.matrix(~ label + seq(30))))
  top <- topGenes(elist, fit, 2:3)
  expect_equal(top$F, topTable(fit, 2:3)$F)
  expect_equal(tail(c(top), 5), c(elist$genes[rownames(top), ]))
})

test_that("topGenes is edgeR's topTags with the scores", {
  dge <- edgeR::DGEList(counts()[c(40:2, 55), ], group = label)
  design <- model.matrix(~label)
  dge <- edgeR::estimateDisp(edgeR::calcNormFactors(dge), design)
  fit <- edgeR::glmQLFit(dge, design)
  for (test in list(edgeR::exactTest(dge), edgeR::glmQLFTest(fit), edgeR::glmTreat(fit))) {
    expected <- as.data.frame(edgeR::topTags(test, 7, sort.by = "none"))
    expected <- cbind(expected, as.data.frame(rowData(se)[rownames(expected), ]))
    expect_equal(topGenes(se, test, number = 7, sort.by = "none"), expected)
    expect_equal(topGenes(se, edgeR::topTags(test, 20, sort.by = "none"), n = 7), expected)
    expect_equal(topGenes(se, test)$PValue, edgeR::topTags(test)$table$PValue)
    expect_equal(topGenes(se, test)$snr, rowData(se)[rownames(edgeR::topTags(test)), "snr"])
  }
  expect_equal(nrow(topGenes(se, edgeR::exactTest(dge), p.value = 1e-300)), 0)
  expect_error(topGenes(se, fit), "got a DGEGLM")
  expect_error(topGenes(se, edgeR::exactTest(dge), 2), "Leave coef out")
})

test_that("topGenes and plotVolcano take DESeq2's results", {
  dds <- quiet(DESeq2::DESeqDataSetFromMatrix(counts()[c(40:2, 55), ], data.frame(label), ~label))
  dds <- quiet(DESeq2::DESeq(dds, fitType = "mean"))
  results <- DESeq2::results(dds)
  expected <- as.data.frame(results[order(results$pvalue)[1:10], ])
  expected <- cbind(expected, as.data.frame(rowData(se)[rownames(expected), ]))
  expect_equal(topGenes(se, results), expected)
  expect_equal(topGenes(se, dds, coef = 2), expected)
  expect_equal(topGenes(se, dds, contrast = c("label", "a", "b"))$log2FoldChange, -expected$log2FoldChange)

  picture <- function(...) quiet(plotVolcano(..., plot = FALSE))$data
  by_hand <- se
  columns <- as.data.frame(results)[match(rownames(se), rownames(results)), c("log2FoldChange", "pvalue", "padj")]
  rowData(by_hand)[c("logFC", "P.Value", "adj.P.Val")] <- columns
  expect_identical(picture(se, results), picture(by_hand))
})

test_that("repeated ids are joined only if both lists are identical", {
  values <- `rownames<-`(log_values(), rep(paste0("g", 1:30), 2))
  genes <- quiet(snr(values, label))
  expect_equal(topGenes(genes, limma_fit(values), 2, number = Inf, sort.by = "none")$snr, genes$snr)
  expect_error(topGenes(genes, limma_fit(values[60:1, ]), 2), "Gene ids repeat")
  expect_error(topGenes(se, limma_fit(unname(values)), 2), "no gene ids")
  expect_error(topGenes(experiment(), limma_fit(values), 2), "Run selectGenes")
})

test_that("candidates are limma's significant genes, in each fold anew", {
  significant <- function(samples) {
    fit <- eBayes(lmFit(values[, samples], model.matrix(~ label[samples])))
    rownames(topTable(fit, 2, Inf, p.value = 0.05))
  }
  values <- log_values()
  values[4:20, label == "b"] <- values[4:20, label == "b"] + 0.5
  expect_false(setequal(significant(1:16), significant(1:30)))
  options <- list(experiment(values), "label", n_genes = 40, candidates = "limma")
  everything <- suppressWarnings(quiet(do.call(selectGenes, c(options, method = "snr"))))
  expect_setequal(chosen(everything), significant(1:30))
  options$cv <- list(list(1:16, 17:30))
  fold <- suppressWarnings(quiet(do.call(evaluateGenes, c(options, methods = "snr"))))
  expect_setequal(frequencyTable(fold)$gene, significant(1:16))
})

test_that("no candidates give an empty panel with a warning", {
  noise <- log_values(seed = 2)[-(1:3), ]
  expect_gt(topTable(limma_fit(noise), 2, 1)$adj.P.Val, 0.05)
  expect_warning(empty <- selected(experiment(noise), candidates = "limma"), "panel is empty")
  expect_equal(nrow(panelTable(empty)), 0)
})
