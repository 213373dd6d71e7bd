# The size of a model, from its formula alone: setting up a large one would exhaust memory.

# Returns the approximate number of coefficients of the formula `text`, without the intercept.
estimate_coefficient_count <- function(text, data) {
  # An error in the formula is reported when the model is set up.
  tryCatch(
    suppressWarnings({
      parts <- mgcv::interpret.gam(make_formula(text))
      smooth_counts <- vapply(parts$smooth.spec, count_smooth_coefficients, 0, data)
      count_parametric_coefficients(parts$pf, data) + sum(smooth_counts)
    }),
    error = function(condition) 0
  )
}

count_parametric_coefficients <- function(formula, data) {
  parametric <- terms(formula)
  coding <- attr(parametric, "factors")
  if (length(coding) == 0) {
    return(0)
  }
  values <- eval(attr(parametric, "variables"), data, asNamespace("mgcv"))
  is_factor <- vapply(values, is.factor, NA)
  widths <- ifelse(is_factor, vapply(values, nlevels, 0), vapply(values, NCOL, 0))
  # A code of 1 gives a factor contrasts, and 2 a column for each level.
  sum(apply(coding, 2, function(codes) prod((widths - (is_factor & codes == 1))[codes > 0])))
}

count_smooth_coefficients <- function(spec, data) {
  size <- if (is.null(spec$margin)) {
    estimate_basis_size(spec, data)
  } else {
    prod(vapply(spec$margin, estimate_basis_size, 0, data) - isTRUE(spec$inter))
  }
  # The centring constraint removes one coefficient for each level of `by`.
  (size - 1) * max(nlevels(data[[spec$by]]), 1)
}

estimate_basis_size <- function(spec, data) {
  level_counts <- vapply(spec$term, function(name) nlevels(data[[name]]), 0)
  group_count <- prod(pmax(level_counts, 1))
  if (inherits(spec, "re.smooth.spec")) {
    return(group_count)
  }
  if (inherits(spec, "mrf.smooth.spec")) {
    return(if (spec$bs.dim > 0) spec$bs.dim else group_count)
  }
  # mgcv's default sizes for 0, 1, 2, and 3 or more numeric variables.
  default_size <- c(1, 10, 30, 110)[min(sum(level_counts == 0), 3) + 1]
  group_count * if (spec$bs.dim > 0) spec$bs.dim else default_size
}
