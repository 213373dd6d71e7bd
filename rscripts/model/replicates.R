# Replicates of the training target, and the linearized fit, for the checks of residuals.
# `rows` indexes the training rows, and `target` the columns of a multivariate target.

uses_normal_replicates <- function(model) has_serial_errors(model) || lacks_distribution(model)

# The mean, standard deviation and skewness of each row of an exponential family.
compute_row_moments <- function(model) {
  mu <- as.numeric(model$fitted.values)
  family <- model$family
  scale <- model$sig2 / if (has_likelihood_weights(model)) 1 else model$prior.weights
  sd <- sqrt(scale * family$variance(mu))
  slope <- (family$variance(mu * 1.001) - family$variance(mu * 0.999)) / (0.002 * mu)
  list(mean = mu, sd = sd, skewness = ifelse(mu == 0, 0, scale * slope / sd))
}

# The observed target and the properties of its distribution. `mean`, `sd` and `skewness` are
# absent outside the exponential families.
describe_replicates <- function(model, target) {
  family <- model$family
  description <- list(
    has_distribution = !lacks_distribution(model),
    has_estimated_dispersion = has_estimated_dispersion(model),
    has_estimated_rho = isTRUE(model$has_estimated_rho),
    has_atom_at_zero = !uses_normal_replicates(model) && has_atom_at_zero(family),
    fitted_moments = as.numeric(list_fitted_moments(model)),
    fitted_frequencies = as.numeric(list_fitted_frequencies(family)),
    link = as.numeric(as.matrix(model$linear.predictors)[, target])
  )
  if (!uses_normal_replicates(model)) {
    moments <- if (is_exponential_family(family)) compute_row_moments(model)
    return(c(description, get_observed_limits(model, target), moments))
  }
  y <- compute_residuals(model, "scaled.pearson")
  if (has_serial_errors(model)) y <- as.numeric(whiten_training_rows(model, y))
  zeros <- numeric(length(y))
  c(description, list(lower = y, upper = y, mean = zeros, sd = zeros + 1, skewness = zeros))
}

# A matrix of `count` replicates of `rows`, one in each column.
draw_replicates <- function(model, rows, count, target, from_predictor, seed) {
  if (uses_normal_replicates(model)) {
    return(matrix(with_seed(seed, rnorm(length(rows) * count)), length(rows)))
  }
  if (from_predictor) {
    repeated <- rep(rows, count)
    index <- if (is_grouped_family(model$family)) model$model$y[repeated, 2]
    eta <- model$linear.predictors[repeated]
    draws <- draw_from_predictor(model, eta, model$prior.weights[repeated], seed, index)
    return(matrix(as.numeric(draws), length(rows)))
  }
  simulate <- create_target_simulator(model, get_generator(model), rows)
  draw <- function(...) as.matrix(simulate())[, target]
  matrix(as.numeric(with_seed(seed, vapply(seq_len(count), draw, 0 * rows))), length(rows))
}

# The derivative of each row's standardized mean by the coefficients. `sd` is the standard
# deviation of the target, which only a family with several linear predictors needs.
compute_standardized_design <- function(model, rows, target, sd) {
  data <- get_training_inputs(model)
  compute_design <- function(rows) {
    compute_design_rows(model, take_rows(data, rows), length(rows))$design
  }
  if (length(get_predictor_columns(model)) == 1) {
    weight_rows <- function(rows) {
      sqrt(pmax(model$weights[rows], 0) / get_scale(model)) * compute_design(rows)
    }
    if (!has_serial_errors(model)) {
      return(weight_rows(rows))
    }
    links <- take_rows(link_rows(model$model, model$AR1.rho, steps = 1), rows)
    difference <- weight_rows(rows) - links$correlation * weight_rows(links$previous)
    return(difference / sqrt(1 - links$correlation^2))
  }
  eta <- model$linear.predictors[rows, , drop = FALSE]
  steps <- score_step * pmax(apply(abs(eta), 2, max), .Machine$double.eps)
  compute_mean <- function(eta) apply_inverse_link(model, eta)[, target] / sd
  slopes <- compute_central_differences(compute_mean, eta, array(steps[col(eta)], dim(eta)))
  slopes <- lapply(slopes, function(slope) ifelse(is.finite(slope), slope, 0))
  apply_chain_rule(model, compute_design(rows), slopes)
}
