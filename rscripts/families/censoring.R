# Likelihoods of censored targets.

# Converts `y`, a vector or a two-column matrix, to the form that the families' functions take.
mark_censoring <- function(y) if (is.matrix(y)) structure(y[, 1], censor = y[, 2]) else y

# The training target of `model` in that form.
get_marked_target <- function(model) {
  if (is_censored_family(model$family)) mark_censoring(model$model$y) else model$y
}

# The aic() of cnorm() and bcg() omits the scale and the Jacobian, and that of clog() omits the fit.
# The deviance and the saturated log likelihood, which the fit itself uses, are correct.
compute_censored_likelihood <- function(model) {
  family <- model$family
  y <- get_marked_target(model)
  weights <- model$prior.weights
  saturated <- family$ls(y, weights, family$getTheta(), 1)$ls
  saturated - sum(family$dev.resids(y, model$fitted.values, weights)) / 2
}

# The fraction of the deviance of the best constant that the linear predictor `eta` explains.
compute_censored_score <- function(model, y, eta, weights) {
  family <- model$family
  y <- mark_censoring(y)
  ones <- rep(1, length(y))
  evaluate <- function(eta) sum(weights * family$dev.resids(y, family$linkinv(eta * ones), ones))
  # The deviance is unimodal in a constant, and the interval grows until it contains the minimum.
  step <- max(diff(range(eta)), 1e-3 * abs(mean(eta)), 1e-8)
  for (width in step * 4^(0:20)) {
    best <- suppressWarnings(optimize(evaluate, mean(eta) + c(-width, width), tol = 1e-8 * width))
    if (abs(best$minimum - mean(eta)) < 0.99 * width) break
  }
  1 - evaluate(eta) / best$objective
}

# The working residuals of Fisher scoring, for a family in which they are not (y - mu) / mu.eta.
compute_score_residuals <- function(model) {
  family <- model$family
  y <- get_marked_target(model)
  derivatives <- family$Dd(y, model$fitted.values, family$getTheta(), model$prior.weights)
  # cpois() gives a count of 0 no curvature in the mean, but has some in the linear predictor.
  if (has_family_prefix(family, "cpois")) {
    slope <- family$mu.eta(model$linear.predictors)
    curvature <- derivatives$Dmu2 - derivatives$Dmu * family$g2g(model$fitted.values) / slope
    return(as.vector(ifelse(curvature > 0, -derivatives$Dmu / curvature / slope, 0)))
  }
  as.vector(-derivatives$Dmu / derivatives$EDmu2 / family$mu.eta(model$linear.predictors))
}
