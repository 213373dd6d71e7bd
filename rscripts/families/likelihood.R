# Likelihoods, deviances and simulation of fitted models, where those of mgcv 1.9.4 are incorrect.

has_precision_weights <- function(family) {
  family$family %in% c("gaussian", "Gamma", "inverse.gaussian")
}

# An extended family's name includes its estimated parameters after a fit.
has_family_prefix <- function(family, prefixes) any(startsWith(family$family, prefixes))

is_beta_family <- function(family) has_family_prefix(family, "Beta regression")

is_tweedie_family <- function(family) has_family_prefix(family, "Tweedie")

# The power of tw() is its theta. That of Tweedie() is the exponent of its variance function.
get_power <- function(family) {
  if (is.null(family$getTheta)) log2(family$variance(2)) else family$getTheta(TRUE)
}

has_proportion_target <- function(model) {
  model$family$family == "binomial" && any(model$y %% 1 != 0)
}

# Whether a weight multiplies its row's log likelihood, and leaves its distribution unchanged.
has_likelihood_weights <- function(model) {
  !(has_precision_weights(model$family) || has_proportion_target(model) || has_rate_target(model))
}

# The corrected log likelihood, or NULL if mgcv's gives the correct AIC.
correct_log_likelihood <- function(model) {
  family <- model$family
  # multinom() adds 1 for each row of the first class.
  if (is_multinomial_family(family)) {
    return(-model$deviance / 2)
  }
  if (is_censored_family(family)) {
    return(compute_censored_likelihood(model))
  }
  y <- model$y
  mu <- model$fitted.values
  weights <- model$prior.weights
  is_weighted <- any(weights != 1)
  is_bam <- inherits(model, "bam")
  # scasm() omits the scale parameter from the AIC. Outside the Gaussian family, gam() reads
  # precisions as row counts, and bam() also uses an inconsistent scale.
  is_incorrect <- if (has_precision_weights(family)) {
    is_scasm_fit(model) || (family$family != "gaussian" && (is_weighted || is_bam))
  } else {
    has_fixed_power <- is.null(family$getTheta)
    is_tweedie_family(family) &&
      if (is_bam) is_weighted || has_fixed_power else has_fixed_power && is_scasm_fit(model)
  }
  if (!is_incorrect) {
    return(NULL)
  }
  compute_at_scale <- function(log_scale) {
    scale <- exp(log_scale) / weights
    sum(switch(family$family,
      gaussian = dnorm(y, mu, sqrt(scale), log = TRUE),
      Gamma = dgamma(y, 1 / scale, scale = mu * scale, log = TRUE),
      inverse.gaussian = -(log(2 * pi * scale * y^3) + (y - mu)^2 / (scale * mu^2 * y)) / 2,
      weights * mgcv::ldTweedie(y, mu, p = get_power(family), phi = exp(log_scale))[, 1]
    ))
  }
  # The mean deviance is the maximizer under the saddlepoint approximation, so it is close.
  row_count <- if (has_precision_weights(family)) length(y) else sum(weights)
  interval <- log(model$deviance / row_count) + c(-3, 3)
  optimize(compute_at_scale, interval, maximum = TRUE, tol = 1e-8)$objective
}

compute_aic <- function(model) {
  log_likelihood <- correct_log_likelihood(model)
  if (is.null(log_likelihood)) {
    return(as.numeric(AIC(model)))
  }
  2 * (attr(logLik(model), "df") - log_likelihood)
}

# The number of `y` whose likelihood under `family` is a probability instead of a density.
count_point_masses <- function(family, y) {
  is_discrete <- is_negative_binomial_family(family) || is_zero_inflated_family(family) ||
    has_family_prefix(
      family, c("binomial", "poisson", "cpois", "multinom", "ziplss", "Ordered Categorical")
    )
  has_mass_at_zero <- has_family_prefix(family, c("Tweedie", "twlss"))
  sum(is_discrete | (has_mass_at_zero & y == 0))
}

# Two AICs are comparable only if their models have identical results.
describe_likelihood <- function(model) {
  family <- model$family
  point_mass_count <- if (is_grouped_family(family)) {
    targets <- split(model$model$y[, 1], model$model$y[, 2])
    sum(mapply(count_point_masses, family$getfl(), targets))
  } else {
    count_point_masses(family, model$y)
  }
  list(
    point_mass_count = point_mass_count,
    has_likelihood_weights = any(model$prior.weights != 1) && has_likelihood_weights(model)
  )
}

# The deviance of each row at the means `mu`. The dev.resids() of betar() omits the saturated model.
compute_row_deviances <- function(model, mu) {
  family <- model$family
  y <- get_marked_target(model)
  deviances <- family$dev.resids(y, mu, model$prior.weights)
  if (is_zero_inflated_family(family)) {
    return(deviances - family$saturated.ll(y, family))
  }
  if (!is_beta_family(family)) {
    return(deviances)
  }
  saturated <- family$saturated.ll(model$y, rep(1, length(model$y)), family$getTheta(TRUE))$term
  pmax(deviances + 2 * model$prior.weights * saturated, 0)
}

# betar() omits the offset from its null deviance, and so does bam() in every family.
has_incorrect_null_deviance <- function(model) {
  omits_offset <- inherits(model, "bam") || is_beta_family(model$family)
  has_own_null_deviance(model$family) || (omits_offset && any(unlist(model$offset) != 0))
}

# Returns `model` with a faster residual function that gives the same values, if there is one.
accelerate_residuals <- function(model) {
  if (is_multinomial_family(model$family)) model$family$residuals <- compute_multinomial_residuals
  if (is_zero_inflated_family(model$family)) model$family <- accelerate_zip_residuals(model$family)
  model
}

# Returns `model` with a residual function that uses its weights, which that of betar() misapplies.
correct_residuals <- function(model) {
  if (!is_beta_family(model$family)) {
    return(correct_residual_centres(accelerate_residuals(model)))
  }
  model$family$residuals <- function(object, type = "deviance", ...) {
    mu <- object$fitted.values
    difference <- object$y - mu
    switch(type,
      deviance = sign(difference) * sqrt(compute_row_deviances(object, mu)),
      working = object$residuals,
      response = difference,
      difference * sqrt(object$prior.weights / object$family$variance(mu))
    )
  }
  model
}

# A function that simulates the target at the training `rows`, by the `rd` function `generate`. Of
# mgcv's, only the Gaussian one reads a weight as a precision, and the binomial one as trials.
create_target_simulator <- function(model, generate, rows = seq_along(model$prior.weights)) {
  mu <- take_rows(list(model$fitted.values), rows)[[1]]
  weights <- model$prior.weights[rows]
  if (has_likelihood_weights(model)) {
    function() generate(mu, 1, model$sig2)
  } else if (has_proportion_target(model)) {
    function() generate(mu, pmax(round(weights), 1), 1)
  } else {
    function() generate(mu, 1, model$sig2 / weights)
  }
}
