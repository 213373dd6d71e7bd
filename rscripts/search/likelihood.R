# The parts of a search for a family with Family.has_likelihood_score. `family` is the result of
# Family.to_r(), and a loss is that of rscripts/families/loss.R.

# Keeps the working response of a row without information finite.
min_working_weight <- 1e-10

compute_null_loss <- function(response, family) {
  minimize_family_loss(make_family(family), response)$loss
}

# The loss of `mean`, a result of predict_holdout().
compute_prediction_loss <- function(response, mean, family, theta) {
  family <- make_family(family, theta)
  compute_family_loss(family, response, if (is.matrix(mean)) mean else family$linkfun(mean))
}

# As estimate_theta(). The coefficient of `eta` is free, because it depends strongly on theta.
estimate_likelihood_theta <- function(search, eta) {
  minimize_family_loss(make_family(search$family), search$data, eta)$theta
}

# As linearize_family(), where a NULL `eta` or `theta` is that of the model without terms. The
# residuals are Pearson's, scaled so that their sum of squares is the loss less `minimum_loss`.
linearize_likelihood <- function(search, eta, theta) {
  data <- search$data
  search$null_fit <- search$null_fit %||% minimize_family_loss(make_family(search$family), data)
  eta <- eta %||% rep(search$null_fit$intercept, nrow(data))
  theta <- theta %||% search$null_fit$theta
  family <- make_family(search$family, theta)
  if (is.null(search$minimum) || !identical(search$minimum$theta, theta)) {
    search$minimum <- list(theta = theta, loss = compute_minimum_loss(family, data))
  }
  total_eta <- eta + (data$.offset %||% 0)
  derivatives <- differentiate_family_loss(family, data, total_eta)
  weights <- pmax(derivatives$weights, min_working_weight)
  residuals <- derivatives$gradient / sqrt(weights)
  deviance <- max(compute_family_loss(family, data, total_eta) - search$minimum$loss, 0)
  list(
    eta = eta,
    response = eta + derivatives$gradient / weights,
    weights = weights,
    residuals = residuals * sqrt(deviance / sum(residuals^2)),
    minimum_loss = search$minimum$loss
  )
}

# As fit_subset(), with the `loss`. With several linear predictors, which all have the same terms,
# the labels, columns and root are those of the first, and each p-value tests a term in all of them.
fit_likelihood_subset <- function(search, formula, fitter, settings, random_effects, with_design) {
  family <- make_family(search$family)
  if (has_no_coefficients(make_formula(formula[[1]]), family)) {
    loss <- minimize_family_loss(family, search$data)$loss
    return(list(loss = loss, edf = 0, prior_penalty = 0, defect = NULL, theta = NULL))
  }
  model <- fit_workspace_model(search, formula, fitter, settings)
  loss <- compute_family_loss(model$family, search$data, model$linear.predictors)
  if (length(formula) > 1) {
    model$design <- model$design[, get_predictor_columns(model)[[1]], drop = FALSE]
  }
  statistics <- describe_subset_fit(
    search, model, formula[[1]], settings, random_effects, with_design
  )
  if (length(formula) > 1) {
    statistics[c("label", "columns", "p_value")] <- compute_joint_tests(model, statistics)
  }
  c(statistics, loss = loss)
}

# Combines `tests`, from compute_term_tests(), over the linear predictors of `model`. The test is
# that of summary.gam() on all coefficients of a term. That does not apply to a fully penalized
# term, which gets the Bonferroni p-value of its separate tests and a joint Wald test.
compute_joint_tests <- function(model, tests) {
  width <- length(get_predictor_columns(model)[[1]])
  starts <- vapply(tests$columns, min, 0)
  is_shrunken <- function(smooth) smooth$null.space.dim == 0
  shrunken_starts <- vapply(Filter(is_shrunken, model$smooth), `[[`, 0, "first.para")
  compute_p_value <- function(start) {
    members <- which((starts - start) %% width == 0)
    if (start %in% shrunken_starts) {
      wald_p_value <- compute_shrunken_wald_p_value(model, tests$columns[members])
      p_values <- c(tests$p_value[members], wald_p_value)
      return(min(1, length(p_values) * min(p_values)))
    }
    columns <- unlist(tests$columns[members])
    mgcv:::testStat(
      model$coefficients[columns], model$R[, columns], model$Vp[columns, columns],
      rank = min(length(columns), sum(model$edf1[columns])), type = 0, res.df = -1
    )$pval
  }
  first <- which(starts <= width)
  list(tests$label[first], tests$columns[first], vapply(starts[first], compute_p_value, 0))
}

# Tests a fully penalized term, whose coefficient indices `columns` lists by linear predictor.
# mgcv's test in one predictor treats the term in the others as random noise, and so has little
# power if several have an effect. The penalty only lowers this Wald statistic, so the unpenalized
# test's degrees of freedom are conservative at any smoothing parameters.
compute_shrunken_wald_p_value <- function(model, columns) {
  rank <- qr(scale(model$design[, columns[[1]], drop = FALSE], scale = FALSE))$rank
  indices <- unlist(columns)
  covariance <- model$Vp[indices, indices]
  z_scores <- model$coefficients[indices] / sqrt(diag(covariance))
  statistic <- sum(z_scores * qr.coef(qr(cov2cor(covariance)), z_scores), na.rm = TRUE)
  pchisq(statistic, rank * length(columns), lower.tail = FALSE)
}
