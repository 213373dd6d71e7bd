# AR(1) errors. `data` has each row's `.series`, and its `.position` in the order of the series.

# At 1 the intercept is not identifiable.
max_rho <- 0.999
# A flexible trend and a large rho can be separate optima, so the best of these is refined.
rho_grid <- c(-0.7, -0.3, 0.1, 0.45, 0.7, 0.87, 0.96)
# The standard error of rho is about 0.003 from this many rows, and their design fits in memory.
max_rho_rows <- 1e5
# The working response depends little on rho, so its second update rarely changes the estimate.
working_response_updates <- 2

has_serial_errors <- function(model) !is.null(model$model$.position)

# Each row's `previous` row, and the `correlation` of their errors: 0 at the start of a series.
link_rows <- function(data, rho, steps = diff(sort(data$.position))) {
  rows <- order(data$.position)
  correlation <- c(0, (diff(data$.series[rows]) == 0) * rho^steps)
  list(previous = c(rows[1], head(rows, -1))[order(rows)], correlation = correlation[order(rows)])
}

whiten_rows <- function(x, links) {
  x <- as.matrix(x)
  (x - links$correlation * x[links$previous, , drop = FALSE]) / sqrt(1 - links$correlation^2)
}

# The least squares problem with independent errors that bam() solves for `setup`.
whiten_setup <- function(setup, links) {
  roots <- sqrt(setup$w)
  setup$X[] <- whiten_rows(roots * setup$X, links)
  setup$y <- drop(whiten_rows(roots * (setup$y - setup$offset), links))
  setup[c("w", "offset")] <- list(rep(1, setup$n), numeric(setup$n))
  setup
}

# Maximizes the restricted likelihood of the Gaussian `setup` over rho and the smoothing parameters.
maximize_reml_over_rho <- function(setup, data) {
  compute_criterion <- function(z) {
    links <- link_rows(data, tanh(z), steps = 1)
    whitened <- whiten_setup(setup, links)
    model <- suppressWarnings(
      estimate_gam(whitened, method = "REML", estimator = estimate_with_shortcuts)
    )
    model$gcv.ubre + sum(log1p(-links$correlation^2)) / 2
  }
  grid <- atanh(c(-max_rho, rho_grid, max_rho))
  best <- which.min(vapply(atanh(rho_grid), compute_criterion, 0))
  tanh(optimize(compute_criterion, grid[best + c(0, 2)], tol = 1e-3)$minimum)
}

# For a family other than least squares, REML is applied to the working response of `fit_at(rho)`.
estimate_rho <- function(formula, data, family, knots, settings, fit_at) {
  estimate <- function(data) {
    data <- data[seq_len(min(nrow(data), max_rho_rows)), , drop = FALSE]
    arguments <- list(formula, data, gaussian(), knots = knots, select = settings$select)
    arguments <- c(arguments, select_setup_arguments(settings$arguments))
    setup <- convert_setup_errors(do.call(set_up_gam, arguments))
    maximize_reml_over_rho(setup, data)
  }
  if (is_least_squares_family(family)) {
    return(estimate(data))
  }
  rho <- 0
  for (update in seq_len(working_response_updates)) {
    model <- fit_at(rho)
    data$.weights <- model$weights
    data$y <- model$linear.predictors + compute_fisher_residuals(model)
    rho <- estimate(data)
  }
  rho
}

# As fit_bam(). `settings$rho` is a number or "auto". The model has the rows in their given order.
fit_serial <- function(formula, data, family, knots, settings) {
  if (has_shape_constraint(formula)) {
    stop_validation("bam cannot fit shape constraints. Omit correlation, or the constraints.")
  }
  has_smooths <- length(mgcv::interpret.gam(formula)$smooth.spec) > 0
  if (!is_least_squares_family(family) && !has_smooths) {
    stop_validation(
      "mgcv ignores rho in a model without smooths, unless the family is 'gaussian' with the ",
      "identity link. Add a smooth, or change the family."
    )
  }
  if (is.null(family$variance)) {
    stop_validation("correlation needs a family with a variance function. Change family.")
  }
  rows <- order(data$.position)
  data <- data[rows, , drop = FALSE]
  starts <- if (length(unique(data$.series)) > 1) list(AR.start = quote(!duplicated(.series)))
  linear_setup <- if (!has_smooths) convert_setup_errors(set_up_gam(formula, data, family))
  fit_at <- function(rho) {
    if (!has_smooths && ncol(linear_setup$X) == 1) {
      return(estimate_single_coefficient(linear_setup, data, rho, settings$scale %||% 0))
    }
    settings$arguments <- c(settings$arguments, rho = list(rho), starts)
    restore_working_weights(fit_bam(formula, data, family, knots, settings))
  }
  rho <- settings$rho
  if (is.character(rho)) rho <- estimate_rho(formula, data, family, knots, settings, fit_at)
  model <- reorder_model_rows(fit_at(rho), order(rows))
  model$has_estimated_rho <- is.character(settings$rho)
  model
}

# bam() fails on a design of one column, so gam() solves its whitened problem.
estimate_single_coefficient <- function(setup, data, rho, scale = 0) {
  links <- link_rows(data, rho, steps = 1)
  whitened_fit <- mgcv::gam(G = whiten_setup(setup, links), method = "REML", scale = scale)
  model <- restore_rows(whitened_fit, setup)
  log_determinant <- sum(log1p(-links$correlation^2) - log(setup$w))
  model$aic <- whitened_fit$aic + log_determinant
  model$gcv.ubre <- whitened_fit$gcv.ubre + log_determinant / 2
  model$hat <- NULL
  model$AR1.rho <- rho
  model
}

# With rho, a discrete bam() overwrites its working weights with their square roots.
restore_working_weights <- function(model) {
  model$weights <- model$wt <- compute_fisher_weights(model)
  model
}

whiten_training_rows <- function(model, x) {
  whiten_rows(x, link_rows(model$model, model$AR1.rho, steps = 1))
}

# The deviance residuals, or mgcv's `std.rsd`: those that are independent under the model.
compute_independent_residuals <- function(model) {
  residuals <- compute_residuals(model, "deviance")
  if (has_serial_errors(model)) drop(whiten_training_rows(model, residuals)) else residuals
}

# The leverage of each whitened row.
compute_serial_leverage <- function(model) {
  whitened <- whiten_training_rows(model, sqrt(model$weights) * compute_training_design(model))
  as.vector(rowSums((whitened %*% model$Vp) * whitened)) / model$sig2
}

compute_serial_cooks_distance <- function(model) {
  residuals <- drop(whiten_training_rows(model, compute_residuals(model, "pearson")))
  (residuals / (1 - model$hat))^2 * model$hat / (model$sig2 * sum(model$edf))
}
