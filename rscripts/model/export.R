# The parts of a fitted model that a standalone R script needs.

# Which of gamr's own steps the fit used, beyond a plain call of gam() or bam().
describe_fit_steps <- function(model) {
  is_bam <- inherits(model, "bam")
  if (!is_bam) model$X <- compute_training_design(model)
  list(
    is_bam = is_bam,
    is_efs = inherits(model$family, "general.family") && model$optimizer[1] == "efs",
    has_shape_constraint = is_scasm_fit(model),
    is_patched = is_patched_scasm(model),
    is_standardized = !is_bam && !is.null(compute_standardization(model)),
    may_restart = !is_bam && any(vapply(model$smooth, has_distant_values, NA, model$model)),
    has_corrected_root = isTRUE(model$has_corrected_root),
    has_corrected_null_deviance = has_incorrect_null_deviance(model)
  )
}

# The aliases of the columns whose means were subtracted for bam().
list_centred_columns <- function(model) {
  formula <- make_formula(deparse1(model$formula))
  as.character(names(compute_centring_offsets(formula, model$model)))
}

# The source of gamr's function `name`, and transitively of the functions and constants it uses.
deparse_definitions <- function(name) {
  functions <- environment(deparse_definitions)
  repeat {
    closures <- Filter(is.function, mget(name, functions))
    symbols <- unlist(lapply(closures, function(f) all.names(body(f))))
    callees <- setdiff(intersect(symbols, ls(functions)), name)
    if (length(callees) == 0) break
    name <- c(name, callees)
  }
  to_text <- function(f) paste(trimws(deparse(f, width.cutoff = 80), "right"), collapse = "\n")
  paste(name, "<-", vapply(mget(name, functions), to_text, ""))
}

# Uses 15 digits where R parses that to the same double, and otherwise 17.
format_exact_numbers <- function(numbers) {
  text <- sprintf("%.15g", as.double(numbers))
  is_rounded <- as.double(text) != numbers
  text[is_rounded] <- sprintf("%.17g", numbers[is_rounded])
  text
}

format_training_csv <- function(model, columns) {
  vectors <- unname(split_matrix_columns(get_training_columns(model, columns)))
  cells <- lapply(vectors, format_exact_numbers)
  paste0(do.call(paste, c(cells, sep = ",")), "\n", collapse = "")
}
