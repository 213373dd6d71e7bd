# The arguments of mgcv's fitters that Python has validated and passes on, in `settings$arguments`.

# gam() reads these when it builds the model, and all others when it estimates it.
setup_argument_names <- c("sp", "min.sp", "H", "paraPen", "drop.intercept")

select_setup_arguments <- function(arguments) {
  as.list(arguments[names(arguments) %in% c(setup_argument_names, "control")])
}

select_estimation_arguments <- function(arguments) {
  arguments[!names(arguments) %in% setup_argument_names]
}

# mgcv ignores a penalty whose name is not a term's label.
check_penalized_terms <- function(formula, penalties) {
  if (is.null(penalties)) {
    return()
  }
  parts <- lapply(c(formula), function(part) mgcv::interpret.gam(update(part, y ~ .))$pf)
  unknown <- setdiff(names(penalties), unlist(lapply(parts, function(part) labels(terms(part)))))
  if (length(unknown)) {
    stop_validation("paraPen names ", unknown[1], ", which is not a parametric term of the model.")
  }
}

# The parametric columns that the user's `paraPen` or `H` penalizes, in a setup or a model. Scaling
# one would change its penalty.
list_penalized_columns <- function(setup) {
  penalties <- setup[["pP"]] %||% setup[["paraPen"]]
  blocks <- Map(function(first, block) first + seq_len(ncol(block)) - 1, penalties$off, penalties$S)
  c(unlist(blocks), if (!is.null(setup[["H"]])) which(diag(setup[["H"]]) != 0))
}

check_scasm_arguments <- function(arguments) {
  if (length(unknown <- setdiff(names(arguments), names(formals(mgcv::scasm))))) {
    stop_validation("A model with shape constraints cannot have ", unknown[1], ". Omit it.")
  }
}

check_initial_values <- function(setup, arguments) {
  check_length <- function(name, values, size) {
    if (!is.null(values) && length(values) != size) {
      stop_validation(name, " must have ", size, " values in this model, not ", length(values), ".")
    }
  }
  check_length("in_out['sp']", arguments$in.out$sp, length(setup$sp))
  check_length("start", arguments$start, ncol(setup$X))
}

# mgcv only warns of too few smoothing parameters, and then estimates all of them.
reject_ignored_sp <- function(code) {
  withCallingHandlers(code, warning = function(condition) {
    ignored <- "Supplied smoothing parameter vector is too short - ignored."
    if (identical(conditionMessage(condition), gettext(ignored, domain = "R-mgcv"))) {
      stop("sp needs one value for each smoothing parameter, with -1 for one to estimate")
    }
  })
}

list_family_arguments <- function(name) names(formals(get(name, asNamespace("mgcv"))))

# `text` is from the formula compiler, and `data` has the columns that it reads.
evaluate_expression <- function(text, data) {
  tryCatch(
    list(value = suppressWarnings(unclass(eval(str2lang(text), data, asNamespace("mgcv"))))),
    error = function(condition) list(validation_error = conditionMessage(condition))
  )
}
