# Standard errors and simulation, for intervals and posterior draws.

get_posterior_covariance <- function(model) model$Vp

compute_standard_errors <- function(model, data, n_rows, exclude = NULL) {
  if (has_new_levels(data)) {
    return(predict_by_new_levels(model, data, function(...) compute_standard_errors(model, ...)))
  }
  exclude <- c(exclude, model$excluded_terms)
  model <- clear_coefficients(use_piecewise_bases(model), exclude)
  predict_with_se <- function(type) {
    frame <- make_prediction_frame(data, n_rows)
    predicted <- mgcv::predict.gam(model, frame, type = type, se.fit = TRUE, exclude = exclude)
    lapply(predicted[c("fit", "se.fit")], matrix, n_rows)
  }
  link <- predict_with_se("link")
  family <- model$family
  if (is_cox_family(family)) {
    return(list(link = link, response = link))
  }
  if (has_indirect_mean(family)) {
    mean <- compute_indirect_mean(family, link$fit, data$.family_index)
    return(list(link = link, response = list(fit = mean$fit, se.fit = mean$slope * c(link$se.fit))))
  }
  if (has_derived_mean(family)) {
    return(list(link = link, response = compute_derived_mean_errors(model, data, link, exclude)))
  }
  if (is.list(model$formula) || !is.null(family$predict)) {
    return(list(link = link, response = predict_with_se("response")))
  }
  # The delta method, as in predict.gam(), which would build the design a second time.
  se <- link$se.fit * abs(family$mu.eta(link$fit))
  list(link = link, response = list(fit = apply_inverse_link(model, link$fit), se.fit = se))
}

# Maps `eta`, a matrix with one column for each linear predictor, to the scale of the response.
# `index` is as in means.R.
apply_inverse_link <- function(model, eta, index = NULL) {
  family <- model$family
  if (has_indirect_mean(family)) {
    return(compute_indirect_mean(family, eta, index)$fit)
  }
  if (has_derived_mean(family)) {
    return(compute_derived_response(family, eta))
  }
  if (!inherits(family, "general.family") || is_cox_family(family)) {
    return(matrix(family$linkinv(eta[, 1])))
  }
  if (!is.null(family$predict)) {
    return(family$predict(family, eta = eta)$fit)
  }
  apply_predictor_links(family, eta)
}

# One observation for each row of `mean`. Unless `weights_are_trials`, a weight divides the scale,
# of which rTweedie() takes only one in each call.
draw_observations <- function(model, mean, weights, weights_are_trials, seed) {
  generate <- get_generator(model)
  draws <- matrix(0, nrow(mean), if (is_multivariate_family(model$family)) ncol(mean) else 1)
  with_seed(seed, for (rows in split(seq_along(weights), match(weights, unique(weights)))) {
    weight <- weights[rows[1]]
    mu <- mean[rows, , drop = ncol(mean) == 1]
    draws[rows, ] <- if (weights_are_trials) {
      generate(mu, weight, 1)
    } else {
      generate(mu, 1, model$sig2 / weight)
    }
  })
  draws
}
