# Find Python, start it, and call it. reticulate only starts Python; rpy2 carries the calls, without copying matrices.

SETUP_ADVICE <- paste(
  "Install the Python package roughgenes with its extra [r], then run `roughgenes setup-r` in a terminal.",
  "To name a Python yourself, set the environment variable ROUGHGENES_PYTHON."
)

# Left to itself, reticulate may download a Python or packages.
NO_DOWNLOADS <- c(
  RETICULATE_USE_MANAGED_VENV = "no", RETICULATE_MINICONDA_ENABLED = "FALSE", RETICULATE_AUTOCONFIGURE = "FALSE"
)

is_conda <- function(folder) dir.exists(file.path(folder, "conda-meta"))

candidate_pythons <- function() {
  if (nzchar(chosen <- Sys.getenv("ROUGHGENES_PYTHON"))) return(path.expand(chosen))
  recorded <- system.file("python-path", package = "roughgenes")
  command <- Sys.which("roughgenes")
  above_r <- dirname(dirname(R.home()))
  folders <- c(Sys.getenv(c("VIRTUAL_ENV", "CONDA_PREFIX")), ".venv", if (is_conda(above_r)) above_r)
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
  file.path(normalizePath(dirname(python)), basename(python))
}

# reticulate runs conda for a Python that stands in a conda environment, and fails without it. A link stands elsewhere.
outside_conda <- function(python) {
  if (!is_conda(dirname(dirname(python)))) return(python)
  link <- file.path(tempfile("python"), "bin", basename(python))
  dir.create(dirname(link), recursive = TRUE)
  file.symlink(python, link)
  link
}

with_variables <- function(variables, code) {
  before <- Sys.getenv(names(variables), NA, names = TRUE)
  on.exit({
    Sys.unsetenv(names(variables))
    if (!all(is.na(before))) do.call(Sys.setenv, as.list(before[!is.na(before)]))
  })
  do.call(Sys.setenv, as.list(variables))
  code
}

start_reticulate <- function(python) {
  variables <- c(NO_DOWNLOADS, RETICULATE_PYTHON = outside_conda(python))
  tryCatch(with_variables(variables, suppressWarnings(reticulate::py_config())), error = function(e) {
    fail(
      "reticulate ", getNamespaceVersion("reticulate"), " could not start ", python, ": ", conditionMessage(e),
      "\nPython needs its shared library (apt install libpython3-dev, or conda install libpython). ",
      "Python 3.12 or later needs a recent reticulate."
    )
  })
}

load_roughgenes <- function() {
  attach <- reticulate::import("roughgenes.r", convert = FALSE)$attach
  evaluate_through <- reticulate::import("roughgenes._rsession.session", convert = FALSE)$evaluate_through
  gc() # while rpy2 starts, Python is in no state to free what reticulate has dropped
  attach()
  run_pending <- getOption("roughgenes.run_pending")
  evaluate_through(function() run_pending())
}

load_advice <- function(message, was_running) {
  if (grepl("libstdc++", message, fixed = TRUE)) {
    library <- file.path(reticulate::py_config()$prefix, "lib", "libstdc++.so.6")
    return(paste0(
      "This Python needs a newer C++ library than R has loaded. Start R with LD_PRELOAD=", library,
      ", or use an R from the same conda environment."
    ))
  }
  paste0(
    if (was_running) "reticulate had started another Python already: restart R and call roughgenes first. ",
    SETUP_ADVICE
  )
}

start_python <- function() {
  if (commandArgs()[1] == "rpy2") {
    # Python is the host, and a second start would crash it.
    fail("Inside rpy2, call roughgenes.r.attach() in Python before using the R package.")
  }
  was_running <- reticulate::py_available()
  if (!was_running) start_reticulate(choose_python())
  tryCatch(load_roughgenes(), error = function(e) {
    fail("Python could not load roughgenes: ", conditionMessage(e), "\n", load_advice(conditionMessage(e), was_running))
  })
  versions <- c(getNamespaceVersion("roughgenes"), getOption("roughgenes.python_version"))
  if (versions[1] != versions[2]) {
    advice <- " in Python. Run `roughgenes setup-r` again."
    warning("roughgenes is ", versions[1], " in R but ", versions[2], advice, call. = FALSE)
  }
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
  for (note in outcome$notes) {
    if (note$kind == "warning") warning(note$text, call. = FALSE) else message(note$text)
  }
  if (is.null(outcome) || isTRUE(outcome$interrupted)) pass_on_interrupt()
  if (!is.null(outcome$error)) fail(outcome$error)
  outcome$value
}
