# Find Python, start it, and call it. reticulate only starts Python; rpy2 carries the calls, without copying matrices.

SETUP_ADVICE <- paste(
  "Install the Python package roughgenes with its extra [r], then run `roughgenes setup-r` in a terminal.",
  "To name a Python yourself, set the environment variable ROUGHGENES_PYTHON."
)

candidate_pythons <- function() {
  if (nzchar(chosen <- Sys.getenv("ROUGHGENES_PYTHON"))) return(path.expand(chosen))
  recorded <- system.file("python-path", package = "roughgenes")
  command <- Sys.which("roughgenes")
  folders <- c(Sys.getenv(c("VIRTUAL_ENV", "CONDA_PREFIX")), ".venv")
  found <- c(
    Sys.getenv("RETICULATE_PYTHON"),
    if (nzchar(recorded)) readLines(recorded, 1),
    file.path(folders[nzchar(folders)], "bin", "python"),
    if (nzchar(command)) file.path(dirname(normalizePath(command)), "python"),
    Sys.which(c("python3", "python"))
  )
  unique(found[file.exists(found)])
}

has_roughgenes <- function(python) {
  code <- "import importlib.util as u; assert u.find_spec('roughgenes') and u.find_spec('rpy2')"
  file.exists(python) && system2(python, c("-Pc", shQuote(code)), stdout = FALSE, stderr = FALSE) == 0
}

choose_python <- function() {
  candidates <- candidate_pythons()
  python <- Find(has_roughgenes, candidates)
  if (is.null(python)) {
    tried <- if (length(candidates)) paste(" among", toString(candidates))
    fail("No Python with roughgenes and rpy2 was found", tried, ". ", SETUP_ADVICE)
  }
  # Only the folder is resolved: the program in a virtual environment is a link out of it.
  Sys.setenv(RETICULATE_PYTHON = file.path(normalizePath(dirname(python)), basename(python)))
}

start_python <- function() {
  if (commandArgs()[1] == "rpy2") {
    # Python is the host, and a second start would crash it.
    fail("Inside rpy2, call roughgenes.r.attach() in Python before using the R package.")
  }
  advice <- "Python must be built with its shared library (Debian and Ubuntu: apt install libpython3-dev)."
  if (reticulate::py_available()) {
    advice <- "reticulate had started another Python already: restart R and call roughgenes first."
  } else {
    choose_python()
  }
  tryCatch(
    {
      attach <- reticulate::import("roughgenes.r", convert = FALSE)$attach
      gc() # while rpy2 starts, Python is in no state to free what reticulate has dropped
      attach()
    },
    error = function(e) fail("Python could not load roughgenes: ", conditionMessage(e), "\n", advice, " ", SETUP_ADVICE)
  )
  versions <- c(getNamespaceVersion("roughgenes"), getOption("roughgenes.python_version"))
  if (versions[1] != versions[2]) {
    advice <- " in Python. Run `roughgenes setup-r` again."
    warning("roughgenes is ", versions[1], " in R but ", versions[2], advice, call. = FALSE)
  }
}

# Python's messages name Python's functions.
R_NAMES <- c(
  "rg.tl.select" = "selectGenes()", "rg.tl.evaluate" = "evaluateGenes()", "rg.tl.rough_view" = "roughView()",
  "rg.tl.snr" = "snr()", "rg.tl.independence" = "independence()",
  "rg.r.limma" = "the argument `fit`", "adata.T" = "t()"
)

with_r_names <- function(text) {
  used <- R_NAMES[vapply(names(R_NAMES), grepl, NA, text, fixed = TRUE)]
  if (length(used)) paste0(text, " (In R, ", toString(paste(names(used), "is", used)), ".)") else text
}

pass_on_interrupt <- function() {
  signalCondition(structure(list(), class = c("interrupt", "condition")))
  invokeRestart("abort") # not an error, which a try() around the call would swallow
}

# `name` is a function of the Python package, such as "tl.select"; `parts` become its first argument.
call_python <- function(name, options, parts = list()) {
  if (is.null(getOption("roughgenes.entry"))) start_python()
  force(options) # so that their errors are raised here, not inside Python
  force(parts)
  outcome <- getOption("roughgenes.entry")(name, parts, options)
  for (note in outcome$notes) if (note$kind == "warning") warning(note$text, call. = FALSE) else message(note$text)
  if (is.null(outcome) || isTRUE(outcome$interrupted)) pass_on_interrupt()
  if (!is.null(outcome$error)) fail(with_r_names(outcome$error))
  outcome$value
}
