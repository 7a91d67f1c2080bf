# Helpers for calling R from Python.

guarded <- function(fun, ...) {
  error <- warned <- character()
  value <- withCallingHandlers(
    tryCatch(fun(...), error = function(e) error <<- conditionMessage(e)),
    warning = function(w) {
      warned <<- union(warned, conditionMessage(w))
      invokeRestart("muffleWarning")
    },
    message = function(m) invokeRestart("muffleMessage")
  )
  list(value, error, warned)
}

# All strings in one buffer, each ended by a zero byte, with \001 for NA: rpy2 is slow to fetch them one by one.
packed_strings <- function(x) {
  attributes(x) <- NULL
  if (anyNA(x)) x[is.na(x)] <- "\001"
  locale <- l10n_info()
  # In the C locale enc2utf8() would spell out the bytes of text that is UTF-8 already.
  writeBin(if (locale[["UTF-8"]] || locale[["Latin-1"]]) enc2utf8(x) else x, raw(), useBytes = TRUE)
}

unpacked_strings <- function(bytes) `Encoding<-`(readBin(bytes, "character", sum(bytes == 0)), "UTF-8")
