# What each family estimates besides its mean, which a test of its residuals must allow for.

# The log density of a Tweedie target is smooth in log(y), so this many nodes interpolate it.
tweedie_node_count <- 200
# The step of the central differences in the log of theta or the scale, and in the power.
score_step <- 1e-4

# By the prefix of a family's name, the moments of the normal scores that its parameters fit.
fitted_moments <- list(
  "scaled t" = c(2, 4), gevlss = 2:3, twlss = 2:3, bcg = 2:3, shash = 2:4, ziplss = NULL,
  "Zero inflated Poisson" = NULL, "Ordered Categorical" = NULL, cpois = NULL
)

is_negative_binomial_family <- function(family) {
  has_family_prefix(family, c("Negative Binomial", "negative binomial"))
}

has_atom_at_zero <- function(family) {
  has_family_prefix(family, c("poisson", "binomial")) || is_negative_binomial_family(family) ||
    (is_tweedie_family(family) && get_power(family) < 2)
}

# Whether the score of the linear predictor is proportional to the Pearson residual.
is_exponential_family <- function(family) has_precision_weights(family) || has_atom_at_zero(family)

# Whether the model defines a variance, but no joint distribution of its rows. Its Pearson
# residuals are then compared with normal replicates.
lacks_distribution <- function(model) {
  family <- model$family
  if (has_serial_errors(model)) {
    return(family$family != "gaussian")
  }
  is_rescaled <- has_atom_at_zero(family) && !is_tweedie_family(family) && model$sig2 != 1
  is_rescaled || has_family_prefix(family, "quasi")
}

has_estimated_dispersion <- function(model) {
  isTRUE(model$scale.estimated) || isTRUE(model$family$n.theta > 0)
}

list_fitted_moments <- function(model) {
  family <- model$family
  if (any(is_listed <- startsWith(family$family[1], names(fitted_moments)))) {
    return(fitted_moments[[which(is_listed)]])
  }
  is_general <- inherits(family, "general.family")
  if (!has_atom_at_zero(family) && (is_general || has_estimated_dispersion(model))) 2
}

# The values of the target whose frequencies the family's own parameters fit.
list_fitted_frequencies <- function(family) {
  if (is_zero_inflated_family(family) || has_family_prefix(family, "ziplss")) {
    return(0)
  }
  if (has_family_prefix(family, "Ordered Categorical")) seq_len(length(family$getTheta()) + 1)
}

# A list with the score of each estimated dispersion parameter, in the shape of the matrix `y`.
# The family is Tweedie or negative binomial.
compute_dispersion_scores <- function(model, y, mu) {
  family <- model$family
  if (is_tweedie_family(family)) {
    scores <- compute_tweedie_scores(y, mu, get_power(family), model$sig2)
    return(scores[c(isTRUE(model$scale.estimated), isTRUE(family$n.theta > 0))])
  }
  theta <- family$getTheta(TRUE)
  values <- unique(as.vector(y))
  saturated <- (digamma(values + theta) - digamma(theta))[match(y, values)]
  list(saturated - log1p(mu / theta) + (mu - y) / (mu + theta))
}

# The derivatives of the log density by the log of `scale` and by `power`.
compute_tweedie_scores <- function(y, mu, power, scale) {
  compute_kernel <- function(y, mu, power, scale) {
    (y * (mu^(1 - power) / (1 - power)) - mu^(2 - power) / (2 - power)) / scale
  }
  is_positive <- y > 0
  log_y <- log(y[is_positive])
  limits <- range(log_y, log(max(mu))) + c(-1, 1) * score_step
  nodes <- exp(seq(limits[1], limits[2], length.out = tweedie_node_count))
  lapply(list(c(score_step, 0), c(0, score_step)), function(step) {
    differentiate <- function(evaluate) {
      upper <- evaluate(power + step[2], scale * exp(step[1]))
      (upper - evaluate(power - step[2], scale * exp(-step[1]))) / (2 * score_step)
    }
    # The rest of the log density does not depend on the mean, and is 0 at y = 0.
    remainder <- differentiate(function(power, scale) {
      mgcv::ldTweedie(nodes, nodes, power, scale)[, 1] - compute_kernel(nodes, nodes, power, scale)
    })
    intercept <- differentiate(function(...) compute_kernel(0, mu, ...))
    score <- intercept + y * (differentiate(function(...) compute_kernel(1, mu, ...)) - intercept)
    score[is_positive] <- score[is_positive] + splinefun(log(nodes), remainder)(log_y)
    score
  })
}

# The `lower` and `upper` limit of each observed value, which differ where it is censored.
get_observed_limits <- function(model, target) {
  if (is_censored_family(model$family)) {
    y <- as.matrix(model$model$y)
    return(list(lower = pmin(y[, 1], y[, ncol(y)]), upper = pmax(y[, 1], y[, ncol(y)])))
  }
  y <- as.numeric(as.matrix(model$y)[, target])
  # A stored rate or proportion is rounded, so it stands for the nearest whole count.
  is_ratio <- has_proportion_target(model) || has_rate_target(model)
  margin <- if (is_ratio) 0.5 / model$prior.weights else 0
  list(lower = y - margin, upper = y + margin)
}
