# Null deviances, where those of mgcv 1.9.4 are incorrect or absent.

is_zero_inflated_family <- function(family) has_family_prefix(family, "Zero inflated Poisson")

# ziP() omits the offset, and searches for the log rate in an interval around the mean count. gfam()
# divides its deviance by each member's scale but not its null deviance, unless one is betar().
has_own_null_deviance <- function(family) {
  is_zero_inflated_family(family) ||
    (is_grouped_family(family) && !grepl("Beta regression", family$family, fixed = TRUE))
}

# The deviance of one intercept for each member of a gfam(), or one for all rows of another family.
compute_own_null_deviance <- function(model) {
  family <- model$family
  eta <- model$linear.predictors
  offset <- model$offset + numeric(length(eta))
  evaluate <- function(eta) family$dev.resids(model$y, family$linkinv(eta), model$prior.weights)
  index <- if (is_grouped_family(family)) attr(family$getfl(), "fi") else rep(1, length(eta))
  minimize <- function(rows) {
    evaluate_intercept <- function(intercept) {
      sum(evaluate(replace(eta, rows, intercept + offset[rows]))[rows])
    }
    minimize_over_intercept(model, evaluate_intercept, eta[rows] - offset[rows], 1e-6)
  }
  # The difference cancels the saturated model, which the dev.resids() of ziP() omits.
  model$deviance + sum(vapply(split(seq_along(eta), index), minimize, 0)) - sum(evaluate(eta))
}

# bam() omits the offset from its null deviance, and scasm() computes none.
compute_null_deviance <- function(model) {
  family <- model$family
  if (has_own_null_deviance(family)) {
    return(compute_own_null_deviance(model))
  }
  evaluate_intercept <- function(intercept) {
    mu <- family$linkinv(intercept + model$offset)
    if (family$validmu(mu)) sum(compute_row_deviances(model, mu)) else Inf
  }
  minimize_over_intercept(model, evaluate_intercept, model$linear.predictors - model$offset, 1e-10)
}

# The minimum of `evaluate` near the range of `eta`, or its value at 0 if `model` has no intercept.
# `tolerance` is a fraction of the interval that is searched.
minimize_over_intercept <- function(model, evaluate, eta, tolerance) {
  if (attr(model$pterms, "intercept") == 0) {
    return(evaluate(0))
  }
  interval <- range(eta) + c(-1, 1) * diff(range(eta)) + c(0, 1e-8)
  suppressWarnings(optimize(evaluate, interval, tol = tolerance * diff(interval)))$objective
}
