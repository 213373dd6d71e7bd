# Construction and properties of R's family objects. Only this directory compares family names.

# `family` is the result of Family.to_r() in Python, and `theta` is on the scale of getTheta().
# Each fit needs a new object, because nb() and tw() keep the parameters of their last fit.
make_family <- function(family, theta = NULL) {
  arguments <- family$arguments
  if (family$name == "gfam") arguments$fl <- lapply(arguments$fl, make_family)
  # Tweedie() deparses its link, so power() stays a call.
  if (identical(names(arguments$link), c("name", "arguments"))) {
    arguments$link <- as.call(c(as.name(arguments$link$name), arguments$link$arguments))
  }
  # An unevaluated argument keeps `envir` in the family, and so in a pickled model.
  object <- do.call(get(family$name, asNamespace("mgcv")), arguments, envir = asNamespace("mgcv"))
  # The R-squared of bcg() would compare the target with the mean of its transformation.
  if (is_box_cox_family(object)) object$no.r.sq <- TRUE
  # tw() and twlss() look up mgcv's functions on the search path, which need not have mgcv.
  closure <- environment(object$aic %||% object$ll)
  if (identical(parent.env(closure), globalenv())) parent.env(closure) <- asNamespace("mgcv")
  # shash() sets no null deviance, where gevlss() and gumbls() set NA.
  if (family$name == "shash") object$postproc <- expression(object$null.deviance <- NA)
  if (!is.null(theta)) object$putTheta(theta)
  if (is_cox_family(object)) object <- centre_cox_likelihood(object)
  if (family$name == "nb") object <- pool_equal_counts(object)
  if (family$name == "poisson") allow_rates(object) else object
}

# The functions of a family share its state, such as theta, so assignment does not copy that state.
copy_family <- function(family) unserialize(serialize_value(list(family)))

# Extends poisson() to rates, whose weights are exposures. Its own likelihood is 0 at a fraction.
allow_rates <- function(family) {
  compute_log_likelihood <- function(y, mu, weights) {
    if (all(y %% 1 == 0)) {
      return(sum(dpois(y, mu, log = TRUE) * weights))
    }
    sum(dpois(round(y * weights), mu * weights, log = TRUE))
  }
  family$ls <- function(y, w, n, scale) c(compute_log_likelihood(y, y, w), 0, 0)
  family$aic <- function(y, n, mu, wt, dev) -2 * compute_log_likelihood(y, mu, wt)
  # A saved model would otherwise contain every function of this environment.
  environment(compute_log_likelihood) <- asNamespace("stats")
  closure <- list2env(mget("compute_log_likelihood"), parent = asNamespace("stats"))
  environment(family$ls) <- environment(family$aic) <- closure
  family
}

has_rate_target <- function(model) {
  model$family$family == "poisson" && (model[["has_rates"]] %||% any(model$y %% 1 != 0))
}

# The `rd` function of the family of `model`, or NULL. An exposure is a weight or an inverse scale.
get_generator <- function(model) {
  if (has_derived_mean(model$family)) {
    return(get_distributional_generator(model$family))
  }
  if (is_multivariate_family(model$family)) {
    return(get_multivariate_generator(model$family))
  }
  if (is_multinomial_family(model$family)) {
    return(draw_multinomial_classes)
  }
  if (is_zero_inflated_family(model$family)) {
    return(get_fast_generator(model$family))
  }
  if (!has_rate_target(model)) {
    return(mgcv::fix.family.rd(model$family)$rd)
  }
  function(mu, wt, scale) rpois(length(mu), mu * wt / scale) * scale / wt
}

# Whether the deviance is a weighted sum of squares in the linear predictor.
is_least_squares_family <- function(family) {
  family$family == "gaussian" && family$link == "identity"
}

# `family` is the result of Family.to_r() in Python.
is_quantile_family <- function(family) family$name == "elf"

# Whether a row of weight w is equivalent to w copies of the row.
has_frequency_weights <- function(family) family$family %in% c("binomial", "poisson")

# The deviance of the predictions `mean`, which is infinite if one is outside the family's range.
compute_deviance <- function(response, mean, family, theta = NULL) {
  weights <- get_prior_weights(response)
  family <- make_family(family, theta)
  if (isTRUE(family$validmu(mean))) sum(family$dev.resids(response$y, mean, weights)) else Inf
}
