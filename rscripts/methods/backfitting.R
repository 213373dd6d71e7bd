# Modified backfitting: each term in turn gets the degrees of freedom that minimize a criterion.

# Keeps the working residuals finite where the fitted mean is at the boundary of its domain.
min_backfitting_weight <- 1e-6
# A smaller change in AICc or BIC between two sweeps is immaterial.
backfitting_tolerance <- 1e-3

# Starts from the full GAM `model` and visits its terms in `order`. Unless `has_known_scale`, the
# criterion uses the Gaussian likelihood with the scale profiled out.
run_modified_backfitting <- function(model, order, criterion, max_sweeps, has_known_scale) {
  terms <- extract_additive_terms(model)
  bases <- lapply(terms, build_backfitting_basis, model$model)
  df <- round(vapply(terms, `[[`, 0, "edf"))
  # After its first update, a term's effect includes part of the intercept.
  effects <- compute_training_effects(model)
  eta <- model$coefficients[[1]] + rowSums(effects) + model$offset
  coefficients <- vector("list", length(terms))
  value <- Inf

  for (sweep in seq_len(max_sweeps)) {
    previous <- list(df = df, value = value)
    for (j in order) {
      working <- compute_working_residuals(model, eta)
      fits <- fit_each_df(bases[[j]], effects[, j] + working$residuals, working$weights)
      partial_eta <- eta - effects[, j]
      total_df <- 1 + sum(df[-j]) + fits$df
      values <- compute_backfitting_criterion(
        model, partial_eta + fits$effects, total_df, criterion, has_known_scale
      )
      best <- which.min(values)
      df[j] <- fits$df[best]
      value <- values[best]
      coefficients[[j]] <- fits$coefficients[, best]
      effects[, j] <- fits$effects[, best]
      eta <- partial_eta + effects[, j]
    }
    converged <- all(df == previous$df) &&
      (value == previous$value || abs(value - previous$value) < backfitting_tolerance)
    if (converged) break
  }

  intercept <- model$coefficients[[1]]
  for (j in order) {
    original <- as.vector(bases[[j]]$transform %*% coefficients[[j]])
    intercept <- intercept + original[1]
    terms[[j]]$coefficients <- original[-1]
  }
  list(
    model = build_additive_model(terms[df > 0], intercept, model$family$link),
    df = df, effect_sds = compute_weighted_sds(effects, model$prior.weights),
    value = value, sweep_count = sweep, converged = converged
  )
}

# Splits the design of `term` into `unpenalized` columns, the first being the intercept, and
# `penalized` columns with an identity penalty. `transform` maps their coefficients to an intercept
# and the coefficients of the original basis.
build_backfitting_basis <- function(term, data) {
  design <- build_additive_design(term, data)
  means <- colMeans(design)
  design <- design - rep(means, each = nrow(design))
  unpenalized <- diag(ncol(design))
  penalized <- unpenalized[, 0, drop = FALSE]
  if (!is.null(term$smooth)) {
    penalty <- eigen(term$smooth$S[[1]], symmetric = TRUE)
    null_index <- ncol(design)
    unpenalized <- penalty$vectors[, null_index, drop = FALSE]
    penalized <- sweep(
      penalty$vectors[, -null_index, drop = FALSE], 2, sqrt(penalty$values[-null_index]), "/"
    )
  }
  unpenalized <- sweep(unpenalized, 2, sqrt(colMeans((design %*% unpenalized)^2)), "/")
  combined <- cbind(unpenalized, penalized)
  list(
    unpenalized = cbind(1, design %*% unpenalized), penalized = design %*% penalized,
    transform = rbind(c(1, -means %*% combined), cbind(0, combined))
  )
}

# Returns the IRLS residuals and weights at the linear predictor `eta`.
compute_working_residuals <- function(model, eta) {
  family <- model$family
  mu <- family$linkinv(eta)
  ratio <- family$mu.eta(eta) / family$variance(mu)
  weights <- pmax(family$mu.eta(eta) * ratio, min_backfitting_weight)
  list(residuals = (model$y - mu) * ratio / weights, weights = model$prior.weights * weights)
}

# Returns the weighted fits of `target`, with one column per df, from 0 to the unpenalized fit.
fit_each_df <- function(basis, target, weights) {
  unpenalized_count <- ncol(basis$unpenalized)
  combined <- cbind(target, basis$penalized)
  weighted <- weights * basis$unpenalized
  projection <- solve(crossprod(weighted, basis$unpenalized), crossprod(weighted, combined))
  # With the unpenalized columns projected out, the remaining problem is a ridge regression.
  residuals <- combined - basis$unpenalized %*% projection
  ridge <- solve_ridge_for_each_df(crossprod(sqrt(weights) * residuals))
  unpenalized <- cbind(
    c(weighted.mean(target, weights), numeric(unpenalized_count - 1)),
    projection[, 1] - projection[, -1, drop = FALSE] %*% ridge
  )
  coefficients <- rbind(unpenalized, cbind(numeric(nrow(ridge)), ridge))
  list(
    df = c(0, unpenalized_count - 2 + seq_len(ncol(ridge))),
    coefficients = coefficients,
    effects = cbind(basis$unpenalized, basis$penalized) %*% coefficients
  )
}

# Returns the ridge coefficients for df = 0, 1, 2, ... The first column of `gram` is the target's.
solve_ridge_for_each_df <- function(gram) {
  if (nrow(gram) == 1) {
    return(matrix(0, 0, 1))
  }
  spectrum <- eigen(gram[-1, -1], symmetric = TRUE)
  is_nonzero <- spectrum$values > 1e-14 * spectrum$values[1]
  values <- spectrum$values[is_nonzero]
  vectors <- spectrum$vectors[, is_nonzero, drop = FALSE]
  find_penalty <- function(df) {
    compute_excess_df <- function(log_penalty) sum(values / (values + exp(log_penalty))) - df
    exp(uniroot(compute_excess_df, log(range(values)) + c(-5, 5), tol = 1e-8)$root)
  }
  penalties <- c(Inf, vapply(seq_len(length(values) - 1), find_penalty, 0), 0)
  vectors %*% (as.vector(crossprod(vectors, gram[-1, 1])) / outer(values, penalties, "+"))
}

# Returns `criterion` for each column of `etas`; `df` has the total df of each column's model.
compute_backfitting_criterion <- function(model, etas, df, criterion, has_known_scale) {
  family <- model$family
  n <- nrow(etas)
  compute_column_deviance <- function(i) {
    sum(family$dev.resids(model$y, family$linkinv(etas[, i]), model$prior.weights))
  }
  loss <- vapply(seq_along(df), compute_column_deviance, 0)
  if (!has_known_scale) loss <- n * log(loss / n)
  loss + switch(criterion,
    aicc = 2 * df + 2 * df * (df + 1) / pmax(n - df - 1, 0),
    bic = df * log(n)
  )
}
