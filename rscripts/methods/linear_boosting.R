# Componentwise linear boosting, by mboost.

# Returns coefficients with one column per step length and the intercept in the first row.
fit_linear_boosting <- function(x, y, mboost_family, is_binary, step_count, step_lengths) {
  # R would otherwise scan the whole design for NaN at every step.
  previous_options <- options(matprod = "blas")
  on.exit(options(previous_options))
  means <- colMeans(x)
  design <- cbind(1, sweep(x, 2, means))
  colnames(design) <- seq_len(ncol(design))
  family <- getExportedValue("mboost", mboost_family)()
  if (is_binary) y <- factor(y)
  vapply(step_lengths, function(nu) {
    control <- mboost::boost_control(mstop = step_count, nu = nu)
    fit <- mboost::glmboost(design, y, center = FALSE, family = family, control = control)
    nonzero <- unlist(fit$coef())
    beta <- replace(numeric(ncol(design)), as.integer(names(nonzero)), nonzero)
    beta[1] <- beta[1] + fit$offset - sum(means * beta[-1])
    if (is_binary) 2 * beta else beta # Binomial() models half the log odds.
  }, numeric(ncol(design)))
}
