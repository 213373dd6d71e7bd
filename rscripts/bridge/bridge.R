# The entry points for calls from Python, and utilities for all scripts.

# Attaches R's default packages and loads mgcv. Returns NULL or an error message.
load_packages <- function() {
  tryCatch(
    {
      # gamr starts R with only utils, but other rpy2 code in the process expects the defaults.
      if (identical(getOption("defaultPackages"), "utils")) {
        defaults <- c("datasets", "utils", "grDevices", "graphics", "stats", "methods")
        configured <- trimws(strsplit(Sys.getenv("R_DEFAULT_PACKAGES"), ",")[[1]])
        options(defaultPackages = if (length(configured)) setdiff(configured, "NULL") else defaults)
        for (package in setdiff(getOption("defaultPackages"), "stats")) {
          suppressWarnings(require(package, character.only = TRUE, quietly = TRUE))
        }
      }
      for (package in c("methods", "utils", "stats")) {
        library(package, character.only = TRUE)
      }
      loadNamespace("mgcv")
      NULL
    },
    error = conditionMessage
  )
}

# Returns an environment with the functions of all scripts under `directory`, or an error message.
load_scripts <- function(directory) {
  tryCatch(
    {
      functions <- new.env(parent = as.environment("package:stats"))
      for (script in list.files(directory, "[.]R$", full.names = TRUE, recursive = TRUE)) {
        sys.source(script, functions, keep.source = FALSE)
      }
      functions$register_thin_plate_methods()
      functions$register_tabulated_methods()
      functions
    },
    error = conditionMessage
  )
}

# Sets LC_CTYPE to a UTF-8 locale. Returns the previous locale, or NULL if none is installed.
set_utf8_locale <- function() {
  previous <- Sys.getlocale("LC_CTYPE")
  for (locale in c(previous, "C.UTF-8", "en_US.UTF-8", "UTF-8")) {
    suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
    if (l10n_info()[["UTF-8"]]) {
      return(previous)
    }
  }
  NULL
}

# Calls the function `name` with `arguments` under R's default options. Returns its value, its
# error message and its warning messages.
call_with_handlers <- function(name, arguments) {
  saved_options <- options(
    contrasts = c("contr.treatment", "contr.poly"), OutDec = ".", warn = 0,
    # Source references slow down the parse() in each of mgcv's lookups of a variable.
    keep.source = FALSE
  )
  on.exit(options(saved_options))
  warnings <- character()
  record_warning <- function(condition) {
    warnings <<- union(warnings, trimws(conditionMessage(condition)))
    invokeRestart("muffleWarning")
  }
  error <- NULL
  value <- tryCatch(
    withCallingHandlers(
      call_with_symbols(name, arguments),
      warning = record_warning,
      message = function(condition) invokeRestart("muffleMessage")
    ),
    packageNotFoundError = function(condition) {
      error <<- paste0(
        "The R package ", condition$package, " is not installed. In R, run install.packages(\"",
        condition$package, "\"), or run `gamr doctor`."
      )
      NULL
    },
    error = function(condition) {
      error <<- trimws(conditionMessage(condition))
      NULL
    },
    interrupt = function(condition) {
      error <<- "interrupted"
      NULL
    }
  )
  list(value = value, error = error, warnings = warnings)
}

# As do.call(name, arguments), but the call that R records has symbols instead of the data.
call_with_symbols <- function(name, arguments) {
  symbols <- lapply(setNames(nm = names(arguments)), as.name)
  do.call(name, symbols, envir = list2env(arguments, parent = parent.env(environment())))
}

# Marks `value` to be returned to Python as a reference (an RObject), without conversion.
handle <- function(value) list(.handle = value)

# `boxed` is a list of one value, since a bare call object would be evaluated as an argument. The
# only warning is that package:stats may be unavailable on loading; load_packages() attaches it.
serialize_value <- function(boxed) suppressWarnings(serialize(boxed[[1]], NULL, xdr = FALSE))

# Evaluates `code` under `seed`, then restores the state of the random number generator.
with_seed <- function(seed, code) {
  state_name <- ".Random.seed"
  saved_state <- get0(state_name, globalenv(), inherits = FALSE)
  on.exit(if (is.null(saved_state)) {
    rm(list = state_name, envir = globalenv())
  } else {
    assign(state_name, saved_state, globalenv())
  })
  set.seed(seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  code
}
