# The lasso, elastic net and adaptive lasso, by glmnet.

# Returns the coefficients, with the intercept first, at each of `penalties`. By default it follows
# glmnet's own path until more than `max_features` coefficients are nonzero.
fit_lasso_path <- function(x, y, family, alpha, is_adaptive, penalties = NULL,
                           max_features = ncol(x) + 1, is_indicator = FALSE) {
  features <- seq_len(ncol(x))
  force(max_features)
  if (ncol(x) == 1) x <- cbind(x, 0) # glmnet requires two columns, and ignores a constant one.
  penalty_factors <- rep(1, ncol(x))
  if (is_adaptive) {
    ridge <- glmnet::glmnet(x, y, family, alpha = 0, lambda = 0.1)
    penalty_factors <- pmin(1 / abs(as.vector(ridge$beta)), 1e4)
    # glmnet divides the factors by their mean. The factor 1e4 of a level that is absent from a
    # fold would therefore weaken that fold's penalty on every other column.
    is_absent <- is_indicator & as.vector(ridge$beta) == 0
    if (!all(is_absent)) penalty_factors[is_absent] <- mean(penalty_factors[!is_absent])
  }
  path <- glmnet::glmnet(
    x, y, family,
    alpha = alpha, lambda = penalties, penalty.factor = penalty_factors,
    control = list(dfmax = max_features, pmax = ncol(x))
  )
  slopes <- as.matrix(path$beta)[features, , drop = FALSE]
  # If no penalty converges, glmnet returns one empty model but an intercept for each penalty.
  intercepts <- path$a0[seq_len(ncol(slopes))]
  list(lambda = path$lambda, coefficients = rbind(intercepts, slopes, deparse.level = 0))
}
