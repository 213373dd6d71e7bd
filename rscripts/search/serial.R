# The fit of one subset with AR(1) errors.

# As fit_subset_model(). It solves the whitened problem of bam(rho = ) with gam(), which can use the
# cached bases. The deviances, `y` and `fitted.values` are whitened; the linear predictor is not.
fit_serial_subset <- function(formula, data, family, settings) {
  setup <- set_up_gam(formula, data, family)
  links <- link_rows(data, settings$rho)
  whitened <- whiten_setup(setup, links)
  method <- if (settings$method == "ML") "ML" else "REML"
  model <- estimate_gam(whitened, method = method, estimator = estimate_with_shortcuts)
  model$null.deviance <- sum(qr.resid(qr(whitened$X[, 1]), whitened$y)^2)
  # mgcv reports the coefficients of t2() in another basis than that of the setup.
  coefficients <- model$coefficients
  if (!is.null(setup[["P"]])) coefficients <- solve(setup[["P"]], coefficients)
  model$linear.predictors <- drop(setup$X %*% coefficients) + setup$offset
  model$design <- setup$X
  model
}
