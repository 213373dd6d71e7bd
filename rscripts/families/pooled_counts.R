# Sums of nb() that depend on the rows only through their counts and weights. They are linear in the
# weights, so mgcv's own functions compute them from the distinct counts.

# Returns `family`, an nb() object, with a faster saturated likelihood and null deviance.
pool_equal_counts <- function(family) {
  plain <- family[c("ls", "postproc")]
  # NULL unless at most a quarter of the counts are distinct, since pooling costs time too.
  pool_rows <- function(y, weights) {
    counts <- unique(c(y))
    if (4 * length(counts) <= length(y)) {
      index <- match(y, counts)
      list(y = counts, weights = c(rowsum(rep_len(weights, length(y)), index)), index = index)
    }
  }
  family$ls <- function(y, w, theta, scale) {
    if (is.null(pooled <- pool_rows(y, w))) {
      return(plain$ls(y, w, theta, scale))
    }
    likelihood <- plain$ls(pooled$y, pooled$weights, theta, scale)
    # This is the derivative for each row.
    likelihood$LSTH1 <- w * plain$ls(pooled$y, 1, theta, scale)$LSTH1[pooled$index, , drop = FALSE]
    likelihood
  }
  # nolint next: object_name_linter.
  family$postproc <- function(family, y, prior.weights, fitted, linear.predictors, offset, ...) {
    if (any(offset != 0) || is.null(pooled <- pool_rows(y, prior.weights))) {
      return(plain$postproc(family, y, prior.weights, fitted, linear.predictors, offset, ...))
    }
    # mgcv centres its search for the intercept on the weighted mean of the fitted values.
    eta <- family$linkfun(weighted.mean(family$linkinv(linear.predictors), prior.weights))
    plain$postproc(family, pooled$y, pooled$weights, NULL, eta, 0, ...)
  }
  # A pickled model would otherwise contain every function of this environment.
  closure <- list2env(list(plain = plain), parent = asNamespace("stats"))
  environment(family$ls) <- environment(family$postproc) <- environment(pool_rows) <- closure
  closure$pool_rows <- pool_rows
  family
}
