# Run the examples of the installed mgcv's help pages, and record each gam, bam and scasm call.
# Usage: Rscript plain_help_pages.R CACHE_DIRECTORY MAX_ROWS [PAGE ...]
# Writes PAGE-INDEX.rds for each call, and skips the pages that have a PAGE.done file.
suppressMessages(library(mgcv))

local({
  arguments <- commandArgs(TRUE)
  cache_directory <- arguments[1]
  max_rows <- as.integer(arguments[2])
  # These arguments are evaluated in `data`; all others in the calling environment.
  row_arguments <- c("weights", "offset", "subset", "AR.start")
  # The examples only draw with these, and no model call needs their results.
  plot_functions <- c("plot", "vis.gam", "gam.check", "qq.gam", "persp", "contour", "image")

  # Replace each model call in `code` by the result of `replace`.
  replace_model_calls <- function(code, replace) {
    if (is.call(code) && is.name(code[[1]]) && deparse(code[[1]]) %in% c("gam", "bam", "scasm")) {
      return(replace(code))
    }
    for (index in seq_along(code)) {
      if (is.call(code[[index]])) code[[index]] <- replace_model_calls(code[[index]], replace)
    }
    code
  }

  strip_environment <- function(formula) as.call(as.list(unclass(formula)))

  # Return the formulas, the arguments and the values of the variables of `call`.
  capture_inputs <- function(call, scope) {
    expressions <- as.list(call)[-1]
    is_lazy <- names(expressions) %in% c("family", row_arguments)
    values <- lapply(expressions[!is_lazy], eval, scope)
    if (!is.null(values[["G"]])) {
      return(c(attr(values[["G"]], "inputs"), list(fit_values = values[names(values) != "G"])))
    }
    formulas <- lapply(c(values$formula), strip_environment)
    symbols <- unique(unlist(lapply(c(formulas, expressions[is_lazy]), all.vars)))
    variables <- lapply(setNames(nm = symbols), function(symbol) {
      tryCatch(eval(as.name(symbol), values$data, scope), error = function(error) NULL)
    })
    list(
      formulas = formulas, expressions = expressions[is_lazy],
      values = values[!names(values) %in% c("formula", "data", "fit")],
      variables = Filter(function(value) !is.null(value) && !is.function(value), variables)
    )
  }

  count_rows <- function(inputs) NROW(eval(inputs$formulas[[1]][[2]], inputs$variables))

  reduce_rows <- function(variables, row_count) {
    rows <- round(seq(1, row_count, length.out = max_rows))
    lapply(variables, function(value) {
      if (NROW(value) != row_count) value else if (is.matrix(value)) value[rows, ] else value[rows]
    })
  }

  describe_fit <- function(model) {
    list(
      coefficients = coef(model), edf = sum(model$edf),
      smooth_edf = vapply(model$smooth, function(s) sum(model$edf[s$first.para:s$last.para]), 0),
      link = predict.gam(model), response = predict.gam(model, type = "response"),
      dropped_rows = as.integer(model$na.action)
    )
  }

  # Evaluate `call`, and return its value and the record of its inputs and fit.
  record_call <- function(call, scope) {
    call <- match.call(get(deparse(call[[1]])), call)
    # The expression of `data` can draw random numbers, so it is evaluated only once.
    if (!is.null(call$data)) call$data <- eval(call$data, scope)
    inputs <- capture_inputs(call, scope)
    row_count <- count_rows(inputs)
    if (row_count > max_rows) {
      inputs$variables <- reduce_rows(inputs$variables, row_count)
      scope <- list2env(inputs$variables, parent = scope)
      call$data <- NULL
    }
    set.seed(1)
    model <- value <- eval(call, scope)
    is_setup <- !inherits(value, "gam")
    if (is_setup) {
      attr(value, "inputs") <- inputs
      model <- eval(call[[1]])(G = value)
    }
    list(value = value, record = c(inputs, list(
      fit = describe_fit(model), row_count = row_count,
      is_two_step = is_setup || "G" %in% names(call)
    )))
  }

  run_page <- function(page, code) {
    calls <- list()
    is_recorded <- logical()
    errors <- character()
    save_record <- function(index, record) {
      path <- file.path(cache_directory, sprintf("%s-%02d.rds", page, index))
      saveRDS(c(list(call = calls[[index]]), record), path)
    }
    # A call in a loop or a function is recorded the first time that it runs.
    run_call <- function(index) {
      if (is_recorded[index]) {
        return(eval(calls[[index]], parent.frame()))
      }
      seed <- get(".Random.seed", globalenv())
      result <- record_call(calls[[index]], parent.frame())
      assign(".Random.seed", seed, globalenv()) # nolint: object_name_linter.
      save_record(index, result$record)
      is_recorded[index] <<- TRUE
      if (all(is_recorded)) stop("Every call of the page is recorded.")
      result$value
    }
    code <- replace_model_calls(code, function(call) {
      calls <<- c(calls, call)
      is_recorded <<- c(is_recorded, FALSE)
      as.call(list(run_call, length(calls)))
    })
    for (name in plot_functions) assign(name, function(...) invisible(), globalenv())
    # So that no example starts a cluster.
    list2env(list(detectCores = function(...) 1L), globalenv())
    pdf(NULL)
    sink(nullfile())
    set.seed(1)
    for (step in code) {
      if (all(is_recorded)) break
      tryCatch(
        suppressWarnings(suppressMessages(eval(step, globalenv()))),
        error = function(error) errors <<- c(errors, conditionMessage(error))
      )
    }
    for (index in which(!is_recorded)) {
      save_record(index, list(error = c(errors, "the example does not reach the call")[1]))
    }
    file.create(file.path(cache_directory, paste0(page, ".done")))
  }

  dir.create(cache_directory, showWarnings = FALSE, recursive = TRUE)
  help_pages <- tools::Rd_db("mgcv")
  names(help_pages) <- sub("[.]Rd$", "", names(help_pages))
  pages <- if (length(arguments) > 2) arguments[-(1:2)] else names(help_pages)
  for (page in pages[!file.exists(file.path(cache_directory, paste0(pages, ".done")))]) {
    script <- tempfile()
    tools::Rd2ex(help_pages[[page]], script, commentDontrun = FALSE)
    code <- if (file.exists(script)) parse(script, keep.source = FALSE) else expression()
    # A fork for each page, because examples define S3 methods in the global environment.
    result <- parallel::mccollect(parallel::mcparallel(run_page(page, code)))[[1]]
    if (!isTRUE(result)) stop("Help page ", page, " failed: ", result)
  }
})
