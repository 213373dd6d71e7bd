# The non-negative garrote: a lasso on the terms of a fitted GAM.

# Returns the multipliers (one row per term) and the intercept at each penalty. By default
# `penalties` spans four decades below the smallest penalty that removes every term.
# `glmnet_family` names a built-in family of glmnet; if NULL, the family object of `model` is used.
fit_garrote_path <- function(model, glmnet_family, is_binary, penalties = NULL,
                             penalty_count = 50) {
  weights <- model$prior.weights
  effects <- compute_training_effects(model)
  centered <- subtract_weighted_means(effects, weights)
  theta <- if (!is.null(model$family$getTheta)) model$family$getTheta()
  family <- if (is.null(theta)) model$family else mgcv::negbin(exp(theta))

  # The GAM has already raised any warning about the target.
  null_fit <- suppressWarnings(glm.fit(
    matrix(1, length(weights)), model$y, weights,
    offset = model$offset, family = family, control = list(epsilon = 1e-12)
  ))
  max_penalty <- max(crossprod(centered, null_fit$weights * null_fit$residuals) / sum(weights), 0)
  penalties <- penalties %||% (max_penalty * 10^seq(0, -4, length.out = penalty_count))

  null_coefficients <- c(null_fit$coefficients, numeric(ncol(centered)))
  path <- matrix(null_coefficients, length(null_coefficients), length(penalties))
  is_active <- penalties < max_penalty
  if (any(is_active)) {
    path[, is_active] <- fit_nonnegative_lasso(
      centered, model, glmnet_family %||% family, is_binary, penalties[is_active]
    )
  }
  multipliers <- path[-1, , drop = FALSE]
  list(
    penalties = penalties,
    multipliers = multipliers,
    intercepts = path[1, ] - as.vector((effects[1, ] - centered[1, ]) %*% multipliers),
    effect_sds = compute_weighted_sds(centered, weights),
    theta = theta
  )
}

# Returns coefficients with one column per penalty and the intercept in the first row.
fit_nonnegative_lasso <- function(x, model, family, is_binary, penalties) {
  # glmnet rejects a single column, and ignores a constant one.
  fit <- glmnet::glmnet(
    cbind(x, 0), if (is_binary) cbind(1 - model$y, model$y) else model$y,
    family = family,
    weights = model$prior.weights, offset = if (any(model$offset != 0)) model$offset,
    lambda = penalties, lower.limits = 0, standardize = FALSE
  )
  # If glmnet does not converge, it warns and truncates the path; the last solution is repeated.
  indices <- pmin(seq_along(penalties), length(fit$a0))
  rbind(fit$a0, as.matrix(fit$beta))[seq_len(ncol(x) + 1), indices, drop = FALSE]
}

# Returns the expected response of `data`, with one column per penalty.
predict_garrote_path <- function(model, path, data, row_count) {
  effects <- compute_additive_effects(extract_additive_terms(model), data, row_count)
  eta <- effects %*% path$multipliers
  model$family$linkinv(eta + rep(path$intercepts, each = row_count) + (data$.offset %||% 0))
}

build_garrote_model <- function(model, multipliers, intercept) {
  scale_term <- function(term, multiplier) {
    modifyList(term, list(coefficients = multiplier * term$coefficients))
  }
  terms <- Map(scale_term, extract_additive_terms(model), multipliers)
  build_additive_model(terms[multipliers > 0], intercept, model$family$link)
}
