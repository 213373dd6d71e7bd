# Detection of fits that are numerically unusable.

# Rounding errors of a basis affect all rows, so a sample of this size detects them.
verified_row_count <- 20
# A prediction may differ from its fitted value by this fraction of the spread of the fitted values.
# A sound basis stays below 1e-6, and an error of this size is small against a standard error.
prediction_tolerance <- 0.01
# bam() computes its fitted values from discretized columns, which changes those of a skewed column
# by a large fraction of the spread. This limit applies to the median row.
discretized_tolerance <- 0.25

# Returns NULL, or the reason why `model` is unusable, as a clause. `data` has its training columns.
find_fit_defect <- function(model, data) {
  if (!all(is.finite(model$coefficients))) {
    "its coefficients are not finite"
  } else if (!has_converged(model)) {
    "its coefficients did not converge"
  } else if (!reproduces_fitted_values(model, data)) {
    "its predictions do not reproduce its fitted values"
  }
}

# Whether the coefficients converged at the final smoothing parameters. If only the latter did not,
# the model is still a valid penalized fit, and mgcv warns.
has_converged <- function(model) {
  if (!isFALSE(model$converged)) {
    return(TRUE)
  }
  # Under separation the coefficients diverge while the fitted values converge to their bounds.
  is_at_bound <- model$family$mu.eta(model$linear.predictors) <= .Machine$double.eps
  any(is_at_bound) && isTRUE(model$deviance <= model$null.deviance)
}

reproduces_fitted_values <- function(model, data) {
  fitted <- as.matrix(model$linear.predictors)
  rows <- unique(round(seq(1, nrow(fitted), length.out = verified_row_count)))
  predicted <- compute_links(model, take_rows(data, rows), length(rows))
  errors <- abs(predicted - fitted[rows, ])
  spread <- diff(range(fitted))
  rounding <- sqrt(.Machine$double.eps) * max(abs(fitted))
  if (inherits(model, "bam")) {
    return(isTRUE(median(errors) <= discretized_tolerance * spread + rounding))
  }
  isTRUE(max(errors) <= prediction_tolerance * spread + rounding)
}

# Returns the values of each argument of a smooth in `formulas` (text) that reads `column`. Cubic
# regression splines are omitted: they place their knots at quantiles, and so tolerate far values.
evaluate_spline_arguments <- function(formulas, data, column) {
  list_arguments <- function(text) {
    specs <- interpret_formula(text)$smooth.spec
    margins <- do.call(c, lapply(specs, function(spec) spec$margin %||% list(spec)))
    is_robust <- function(spec) inherits(spec, paste0(c("cr", "cs", "re"), ".smooth.spec"))
    lapply(Filter(Negate(is_robust), margins), `[[`, "term")
  }
  evaluate_arguments <- function() {
    arguments <- unlist(lapply(grep(column, formulas, fixed = TRUE, value = TRUE), list_arguments))
    lapply(grep(column, arguments, fixed = TRUE, value = TRUE), function(text) {
      as.numeric(eval(str2lang(text), data, asNamespace("mgcv")))
    })
  }
  # Errors in a formula are reported when the model is set up.
  tryCatch(evaluate_arguments(), error = function(condition) NULL)
}
