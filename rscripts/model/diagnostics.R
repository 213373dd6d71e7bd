# Diagnostics of a fitted model on its training rows.

get_training_fit <- function(model) {
  if (is_cox_family(model$family)) {
    return(get_cox_training_fit(model))
  }
  list(
    y = as.numeric(model$y),
    link = as.matrix(model$linear.predictors),
    index = if (is_grouped_family(model$family)) model$model$y[, 2],
    working_weights = as.numeric(model$weights)
  )
}

# The working weights of Fisher scoring, for a family with a variance function.
compute_fisher_weights <- function(model) {
  slope <- model$family$mu.eta(model$linear.predictors)
  model$prior.weights * slope^2 / model$family$variance(model$fitted.values)
}

# The working residuals of Fisher scoring, which match the model's `weights`.
compute_fisher_residuals <- function(model) {
  if (has_indirect_mean(model$family) || is_censored_family(model$family)) {
    return(compute_score_residuals(model))
  }
  as.vector((model$y - model$fitted.values) / model$family$mu.eta(model$linear.predictors))
}

compute_residuals <- function(model, type) {
  # bam() stores another type of residual in the field where gam() stores the working residuals.
  if (type == "working" && inherits(model, "bam")) {
    return(compute_fisher_residuals(model))
  }
  as.vector(mgcv::residuals.gam(correct_residuals(model), type))
}

# bam() computes no leverage: its `hat` is absent, or has one value for each coefficient.
compute_leverage <- function(model) {
  if (has_serial_errors(model)) {
    return(compute_serial_leverage(model))
  }
  if (is_scasm_fit(model)) {
    weighted <- sqrt(model$weights) * compute_training_design(model)
    leverage <- rowSums((weighted %*% compute_constrained_covariance(model)) * weighted)
    return(as.vector(leverage) / model$sig2)
  }
  if (!inherits(model, "bam")) {
    return(as.vector(model$hat))
  }
  frame <- make_prediction_frame(model$model, length(model$y))
  se <- mgcv::predict.gam(use_piecewise_bases(model), frame, se.fit = TRUE)$se.fit
  as.vector(se^2 * model$weights / model$sig2)
}

compute_cooks_distance <- function(model) {
  model$hat <- compute_leverage(model)
  if (has_serial_errors(model)) {
    return(compute_serial_cooks_distance(model))
  }
  # A row that alone determines a coefficient is fitted exactly, and its distance is 0 / 0.
  ifelse(model$hat > 1 - 1e-10, NaN, as.vector(cooks.distance(correct_residuals(model))))
}

# k.check() breaks ties by row order, so it gets the rows sorted by `keys` and then shuffled.
check_basis_sizes <- function(model, keys, seed) {
  keys <- split_matrix_columns(keys)
  keys <- lapply(keys, function(key) if (is.factor(key)) as.character(key) else key)
  sorted <- do.call(order, c(unname(keys), method = "radix"))
  rows <- sorted[with_seed(seed, sample.int(length(sorted)))]
  reordered <- compute_independent_residuals(model)[rows]
  model$family$residuals <- function(...) reordered
  model$model <- model$model[rows, , drop = FALSE]
  with_seed(seed, mgcv::k.check(use_syntactic_margins(model)))
}

# k.check() passes the variables of a tensor product through make.names(), and then fails to find
# one that is an expression, such as log(x).
use_syntactic_margins <- function(model) {
  rename <- function(smooth) replace(smooth, "term", list(make.names(smooth$term)))
  for (i in seq_along(model$smooth)) {
    smooth <- model$smooth[[i]]
    is_numeric <- vapply(smooth$term, function(term) is.numeric(model$model[[term]]), NA)
    if (!is.list(smooth$margin) || !all(is_numeric)) next
    model$model[make.names(smooth$term)] <- model$model[smooth$term]
    smooth$margin[] <- lapply(smooth$margin, rename)
    model$smooth[[i]] <- rename(smooth)
  }
  model
}

# The sorted deviance residuals, and their distribution under the model. As in qq.gam(), that is
# simulated, because only a Gaussian model has normal residuals.
compute_residual_quantiles <- function(model, seed) {
  sort_residuals <- function(y) {
    model$y <- y
    sort(compute_residuals(model, "deviance"), na.last = TRUE)
  }
  observed <- sort(compute_independent_residuals(model), na.last = TRUE)
  generate <- get_generator(model)
  if (is.null(generate)) {
    expected <- qnorm(ppoints(length(observed)), mean(observed), sd(observed))
    return(list(residual = observed, expected = expected))
  }
  simulate <- create_target_simulator(model, generate)
  # At each rank, a 40th sample is outside the range of 39 others with probability 0.05.
  samples <- with_seed(seed, lapply(seq_len(39), function(repetition) {
    sort_residuals(simulate())
  }))
  list(
    residual = observed,
    expected = Reduce(`+`, samples) / length(samples),
    lower = Reduce(pmin, samples),
    upper = Reduce(pmax, samples)
  )
}

# Which points of `grid` plot.gam() would hide, at its default `too.far`.
is_far_from_data <- function(grid, data) {
  mgcv::exclude.too.far(grid[[1]], grid[[2]], data[[1]], data[[2]], dist = 0.1)
}
