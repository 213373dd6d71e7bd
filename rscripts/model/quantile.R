# Quantile regression by the qgam package.

# The order of the rows by their content. qgam's learning rate depends on rounding errors.
order_rows <- function(data) do.call(order, unname(asplit(do.call(cbind, as.list(data)), 2)))

# `arguments` are those of qgam(), and `settings` those of gam().
fit_qgam <- function(formula, data, arguments, knots, settings) {
  loadNamespace("qgam")
  if (has_shape_constraint(formula)) {
    stop_validation("qgam cannot fit shape constraints. Use another basis than 'sc'.")
  }
  rows <- order_rows(data)
  sorted <- data[rows, , drop = FALSE]
  gam_arguments <- c(settings[c("select", "gamma")], if (length(knots)) list(knots = knots))
  if (uses_objects(formula)) gam_arguments$drop.unused.levels <- FALSE
  model <- withCallingHandlers(
    # qgam draws bootstrap samples, although its default calibration does not read them.
    with_seed(0, qgam::qgam(
      formula, sorted, arguments$qu,
      err = arguments$err, lsig = arguments$lsig,
      control = list(progress = FALSE), argGam = gam_arguments
    )),
    error = function(condition) diagnose_qgam_failure(formula, data, knots)
  )
  model$calibr <- NULL
  model$call <- quote(qgam())
  if (model$rank < length(model$coefficients)) check_linear_magnitudes(model)
  # With a formula for the variance, each row has its own smoothness of the loss.
  if (length(model$family$getCo()) > 1) model$family$putCo(model$family$getCo()[order(rows)])
  reorder_model_rows(model, order(rows))
}

# Stops if the formula or the data caused an error of qgam(), and otherwise returns.
diagnose_qgam_failure <- function(formula, data, knots) {
  if (is.list(formula)) {
    convert_setup_errors(set_up_gam(formula, data, mgcv::gaulss(), knots = knots))
    formula <- formula[[1]]
  }
  setup <- convert_setup_errors(set_up_gam(formula, data, gaussian(), knots = knots))
  pilot <- suppressWarnings(mgcv::gam(G = setup))
  if (pilot$deviance <= sqrt(.Machine$double.eps) * pilot$null.deviance) {
    stop_validation(
      "The terms fit the target exactly, so qgam has no residual variance to scale its loss by. ",
      "Drop a column that leaks the target, or use fewer terms."
    )
  }
}

check_linear_magnitudes <- function(model) {
  model$X <- compute_training_design(model)
  if (!is.null(compute_standardization(model))) {
    stop_validation(
      "qgam dropped a coefficient because a linear column has an extreme magnitude. ",
      "Standardize the linear columns."
    )
  }
}
