# The loss, -2 times the log likelihood, of the families that a search scores by their likelihood.
# `response` has `y` and any `.weights`. `eta` includes the offset, and has one column for each
# linear predictor. `family` is an R object, whose current theta applies.

get_prior_weights <- function(response) response$.weights %||% rep(1, NROW(response$y))

# betar() moves a target of 0 or 1 inside the unit interval before it fits.
get_fitted_target <- function(family, response) {
  if (is_beta_family(family)) family$preinitialize(response$y, family)$y else response$y
}

compute_family_loss <- function(family, response, eta) {
  if (is_cox_family(family)) {
    terms <- apply_by_stratum(compute_cox_log_likelihoods, response, response$.weights, eta)
    return(-2 * sum(terms))
  }
  if (is_multinomial_family(family)) {
    eta <- cbind(0, eta)
    eta <- eta - do.call(pmax, as.data.frame(eta))
    return(2 * sum(log(rowSums(exp(eta))) - eta[cbind(seq_along(response$y), response$y + 1)]))
  }
  y <- get_fitted_target(family, response)
  sum(family$dev.resids(y, family$linkinv(c(eta)), get_prior_weights(response)))
}

# The `gradient` of the log likelihood by each row's `eta`, and a diagonal approximation of the
# information, `weights`. The family has one linear predictor.
differentiate_family_loss <- function(family, response, eta) {
  if (is_cox_family(family)) {
    expected <- apply_by_stratum(compute_expected_events, response, response$.weights, eta)
    return(list(gradient = response$.weights - expected, weights = expected))
  }
  derivatives <- get_fast_derivatives(family)(
    get_fitted_target(family, response), family$linkinv(eta), family$getTheta(),
    get_prior_weights(response),
    level = 0
  )
  slope <- family$mu.eta(eta)
  list(gradient = -derivatives$Dmu * slope / 2, weights = derivatives$EDmu2 * slope^2 / 2)
}

# A lower bound on the loss at the current theta. Only a density can make the loss negative.
compute_minimum_loss <- function(family, response) {
  if (!is_beta_family(family)) {
    return(0)
  }
  y <- get_fitted_target(family, response)
  saturated <- family$saturated.ll(y, rep(1, length(y)), family$getTheta(TRUE))$term
  -2 * sum(get_prior_weights(response) * saturated)
}

# Minimizes the loss over theta, an intercept and, if `predictor` varies, its coefficient.
# Returns the `loss`, the `intercept` of each linear predictor, and `theta` as getTheta() does.
minimize_family_loss <- function(family, response, predictor = 0) {
  offset <- response$.offset %||% numeric(NROW(response$y))
  if (is_cox_family(family)) {
    return(list(loss = compute_family_loss(family, response, offset), intercept = 0))
  }
  if (is_multinomial_family(family)) {
    counts <- tabulate(response$y + 1, family$nlp + 1)
    loss <- -2 * sum(log(counts / sum(counts))[response$y + 1])
    return(list(loss = loss, intercept = log(counts[-1] / counts[1])))
  }
  y <- get_fitted_target(family, response)
  if (!is.null(family$preinitialize)) {
    family$putTheta(family$preinitialize(y, family)$Theta %||% family$getTheta())
  }
  frame <- list2env(list(y = y, nobs = length(y), family = family))
  eval(family$initialize, frame)
  centred <- predictor - mean(predictor)
  evaluate_loss <- function(parameters) {
    if (family$n.theta > 0) family$putTheta(parameters[-(1:2)])
    loss <- compute_family_loss(family, response, offset + parameters[1] + parameters[2] * centred)
    if (is.finite(loss)) loss else Inf
  }
  intercept <- family$linkfun(mean(frame$mustart)) - mean(offset)
  initial <- c(intercept, 1, if (family$n.theta > 0) family$getTheta())
  optimum <- nlminb(initial, evaluate_loss, control = list(rel.tol = 1e-12))
  list(loss = evaluate_loss(optimum$par), intercept = optimum$par[1], theta = family$getTheta())
}

# Whether mgcv cannot fit `formula`, because a Cox model without terms has no coefficient.
has_no_coefficients <- function(formula, family) {
  is_cox_family(family) && length(labels(terms(formula))) == 0
}
