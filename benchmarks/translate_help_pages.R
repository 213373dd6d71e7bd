# Translate the calls that plain_help_pages.R recorded into gamr's arguments, as JSON.
# Usage: Rscript translate_help_pages.R CACHE_DIRECTORY
# Writes NAME.json for each NAME.rds that lacks one.

# Longer vectors are passed in `objects` instead of being written into the formula.
max_inline_length <- 10
smooth_functions <- c("s", "te", "ti", "t2")

encode_value <- function(value) {
  if (is.null(value)) {
    return(NULL)
  }
  if (is.list(value)) {
    return(list(names = as.list(names(value)), items = unname(lapply(value, encode_value))))
  }
  list(
    type = typeof(value), values = I(as.vector(unclass(value))),
    shape = I(dim(value) %||% integer()),
    levels = if (is.factor(value)) I(levels(value)), is_ordered = is.ordered(value)
  )
}

deparse_code <- function(code) deparse1(code, control = c("niceNames", "digits17"))

translate_record <- function(record) {
  variables <- record$variables
  row_count <- NROW(eval(record$formulas[[1]][[2]], variables))
  data <- objects <- list()

  # Inlines a constant, or adds it to `objects`. Calls of list() keep their structure.
  translate_constant <- function(code) {
    if (!length(all.vars(code))) {
      return(code)
    }
    if (is.call(code) && identical(code[[1]], quote(list))) {
      return(as.call(c(code[[1]], lapply(as.list(code)[-1], translate_constant))))
    }
    value <- eval(code, variables)
    if (is.atomic(value) && is.null(dim(value)) && length(value) <= max_inline_length) {
      value <- if (is.numeric(value)) as.double(value) else unname(value)
      return(if (length(value) == 1) value else as.call(c(quote(c), as.list(value))))
    }
    name <- if (is.name(code)) deparse(code) else paste0("object", length(objects) + 1)
    objects[[name]] <<- value
    as.name(name)
  }

  # Adds the variables with one value for each row to `data`.
  translate_code <- function(code) {
    if (is.name(code) && deparse(code) %in% names(variables)) {
      value <- variables[[deparse(code)]]
      if (NROW(value) != row_count) {
        return(translate_constant(code))
      }
      data[[deparse(code)]] <<- value
    }
    if (!is.call(code)) {
      return(code)
    }
    arguments <- as.list(code)[-1]
    is_option <- deparse1(code[[1]]) %in% smooth_functions &
      !(names(arguments) %||% character(length(arguments))) %in% c("", "by")
    arguments[is_option] <- lapply(arguments[is_option], translate_constant)
    arguments[!is_option] <- lapply(arguments[!is_option], translate_code)
    as.call(c(code[[1]], arguments))
  }

  translate_text <- function(code) deparse_code(translate_code(code))
  formulas <- vapply(record$formulas, translate_text, "")
  arguments <- c(list(formula = formulas), lapply(record$expressions, translate_text))
  if (length(objects)) arguments$objects <- objects
  list(
    arguments = encode_value(c(arguments, record$values)), data = encode_value(data),
    fit = encode_value(record$fit), is_two_step = record$is_two_step,
    fit_arguments = encode_value(record$fit_values),
    is_reduced = record$row_count > row_count
  )
}

for (path in list.files(commandArgs(TRUE), "[.]rds$", full.names = TRUE)) {
  output_path <- sub("rds$", "json", path)
  if (file.exists(output_path)) next
  record <- readRDS(path)
  translated <- if (is.null(record$error)) {
    tryCatch(translate_record(record), error = function(error) {
      list(error = paste("not translated:", conditionMessage(error)))
    })
  } else {
    list(error = paste("plain R fails:", record$error))
  }
  header <- list(fitter = deparse(record$call[[1]]), call = gsub(" +", " ", deparse1(record$call)))
  jsonlite::write_json(
    c(header, translated), output_path,
    auto_unbox = TRUE, digits = I(17), null = "null", na = "string"
  )
}
