# Helpers for calling R from Python.

# The function and arguments that Python has left for the host to run; see evaluate() in session.py.
pending <- vector("list", 1)
answer <- NULL

run_pending <- function() {
  answer <<- do.call(pending[[1]][[1]], pending[[1]][-1], quote = TRUE)
  NULL
}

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
# It shares the memory of integers but not of bytes, so the buffer is filled up to whole integers.
packed_strings <- function(x) {
  attributes(x) <- NULL
  if (anyNA(x)) x[is.na(x)] <- "\001"
  locale <- l10n_info()
  # In the C locale enc2utf8() would spell out the bytes of text that is UTF-8 already.
  bytes <- writeBin(if (locale[["UTF-8"]] || locale[["Latin-1"]]) enc2utf8(x) else x, raw(), useBytes = TRUE)
  readBin(c(bytes, raw(3)), "integer", length(bytes) / 4 + 1)
}

unpacked_strings <- function(bytes) `Encoding<-`(readBin(bytes, "character", sum(bytes == 0)), "UTF-8")
