# The distributions of families with a linear predictor for each parameter. mgcv's
# type = "response" returns their parameters on mixed scales, and often not the mean.

euler_constant <- -digamma(1)

# For each family, a function from the matrix `theta` of inverse links to the mean and the
# parameters on their natural scales.
distribution_parameters <- list(
  gaulss = function(theta, family) cbind(mean = theta[, 1], standard_deviation = 1 / theta[, 2]),
  gammals = function(theta, family) cbind(mean = exp(theta[, 1]), scale = exp(theta[, 2])),
  ziplss = function(theta, family) {
    cbind(
      mean = family$predict(family, eta = theta)[[1]],
      rate = exp(theta[, 1]), presence_probability = -expm1(-exp(theta[, 2]))
    )
  },
  gumbls = function(theta, family) {
    scale <- exp(theta[, 2])
    cbind(mean = theta[, 1] + euler_constant * scale, location = theta[, 1], scale = scale)
  },
  gevlss = function(theta, family) {
    scale <- exp(theta[, 2])
    shape <- theta[, 3]
    # The mean is infinite from a shape of 1, and the formula is 0 / 0 at the Gumbel limit.
    shift <- expm1(lgamma(pmax(1 - shape, 0))) / shape
    shift[abs(shape) < sqrt(.Machine$double.eps)] <- euler_constant
    cbind(mean = theta[, 1] + scale * shift, location = theta[, 1], scale = scale, shape = shape)
  },
  shash = function(theta, family) {
    scale <- exp(theta[, 2])
    delta <- exp(theta[, 4])
    # The mean of cosh(asinh(Z) / delta) for a standard normal Z.
    moment <- (besselK(0.25, (1 / delta + 1) / 2) + besselK(0.25, (1 / delta - 1) / 2)) *
      exp(0.25) / sqrt(8 * pi)
    cbind(
      mean = theta[, 1] + scale * delta * sinh(theta[, 3] / delta) * moment,
      location = theta[, 1], scale = scale, skewness = theta[, 3], kurtosis = delta
    )
  },
  twlss = function(theta, family) {
    bounds <- environment(family$residuals)
    power <- bounds$.a + (bounds$.b - bounds$.a) * plogis(theta[, 2])
    cbind(mean = theta[, 1], power = power, scale = exp(theta[, 3]))
  }
)

# Whether gamr computes the mean. For gaulss, mgcv's response has it in the first column.
has_derived_mean <- function(family) {
  any(family$family %in% setdiff(names(distribution_parameters), "gaulss"))
}

is_multivariate_family <- function(family) identical(family$family, "Multivariate normal")

apply_predictor_links <- function(family, eta) {
  for (i in seq_len(ncol(eta))) eta[, i] <- family$linfo[[i]]$linkinv(eta[, i])
  eta
}

compute_natural_parameters <- function(family, eta) {
  distribution_parameters[[family$family]](apply_predictor_links(family, eta), family)
}

# The mean, followed by mgcv's `fitted.values` at the linear predictors `eta`.
compute_derived_response <- function(family, eta) {
  fitted <- apply_predictor_links(family, eta)
  mean <- distribution_parameters[[family$family]](fitted, family)[, "mean"]
  if (family$family %in% c("gammals", "gumbls")) fitted[, 1] <- mean
  unname(cbind(mean, fitted))
}

# A named list of the parameters at the linear predictors `eta`.
compute_parameter_columns <- function(model, eta) {
  as.list(as.data.frame(compute_natural_parameters(model$family, eta)))
}

# As compute_parameter_columns(), at new rows.
predict_natural_parameters <- function(model, data, n_rows) {
  # R's inverse links reject an empty vector.
  eta <- if (n_rows) predict_links(model, data, n_rows) else matrix(1, 1, model$family$nlp)
  take_rows(compute_parameter_columns(model, eta), seq_len(n_rows))
}

# The mean and its standard error by the delta method, over all linear predictors. `link` has their
# estimates and standard errors. ziplss() has its own, but uses the first one's variance for both.
compute_derived_mean_errors <- function(model, data, link, exclude = NULL) {
  compute_mean <- function(eta) compute_natural_parameters(model$family, eta)[, "mean"]
  eta <- link$fit
  # Small against each predictor's own uncertainty, whatever its unit.
  steps <- 1e-3 * link$se.fit
  slopes <- compute_central_differences(compute_mean, eta, steps)
  slopes <- Map(function(slope, i) ifelse(steps[, i] > 0, slope, 0), slopes, seq_along(slopes))
  se <- lapply(split_design_rows(model, nrow(eta)), function(rows) {
    frame <- make_prediction_frame(data, nrow(eta))[rows, , drop = FALSE]
    design <- mgcv::predict.gam(model, frame, type = "lpmatrix", exclude = exclude)
    gradient <- apply_chain_rule(model, design, take_rows(slopes, rows))
    sqrt(pmax(rowSums((gradient %*% model$Vp) * gradient), 0))
  })
  list(fit = matrix(compute_mean(eta)), se.fit = matrix(unlist(se)))
}

# An `rd` function whose `mu` ends with the columns of mgcv's `fitted.values`.
get_distributional_generator <- function(family) {
  function(mu, wt, scale) {
    fitted <- mu[, ncol(mu) - family$nlp + seq_len(family$nlp), drop = FALSE]
    if (family$family != "twlss") {
      return(get_fast_generator(family)(fitted, wt, scale))
    }
    # twlss() has no generator, and rTweedie() takes one power.
    parameters <- as.data.frame(distribution_parameters$twlss(fitted, family))
    power <- parameters$power
    count <- rpois(nrow(mu), parameters$mean^(2 - power) / ((2 - power) * parameters$scale))
    gamma_scale <- parameters$scale * (power - 1) * parameters$mean^(power - 1)
    rgamma(nrow(mu), count * (2 - power) / (power - 1), scale = gamma_scale)
  }
}

get_scale <- function(model) model$sig2 %||% 1

# mvn() stores the Cholesky factor of the precision matrix.
compute_target_covariance <- function(model) chol2inv(model$family$data$R)

get_multivariate_generator <- function(family) {
  root <- chol(chol2inv(family$data$R))
  function(mu, wt, scale) mu + matrix(rnorm(length(mu)), nrow(mu)) %*% root
}

# mgcv's shash() centres its residuals on a mean that omits the skewness, and gevlss() gives Pearson
# residuals the wrong sign at a negative shape. Each has the sign of the target minus its mean.
correct_residual_centres <- function(model) {
  compute_original <- model$family$residuals
  if (!model$family$family %in% c("shash", "gevlss")) {
    return(model)
  }
  model$family$residuals <- function(object, type = "deviance", ...) {
    difference <- object$y - compute_derived_response(object$family, object$linear.predictors)[, 1]
    if (type == "response") difference else sign(difference) * abs(compute_original(object, type))
  }
  model
}
