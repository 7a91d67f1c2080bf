library(testthat)
library(roughgenes)

results <- as.data.frame(test_check("roughgenes", stop_on_warning = TRUE))
if (any(results$skipped)) stop("Skipped: ", toString(results$test[results$skipped]))
