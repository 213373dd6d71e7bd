# The steps of a discrete bam() fit of nb(), without the derivatives that the fit does not read.

is_log_link_nb_family <- function(family) {
  family$family == "negative binomial" && family$link == "log"
}

# Returns replacements for functions of `family` that hold for the counts `y` and `weights` only.
# bgam.fitd() and estimate.theta() sum their values over the rows, so these return the sums.
make_count_summations <- function(family, y, weights) {
  sum_deviance <- make_deviance_summation(y, weights)
  counts <- unique(c(y))
  count_weights <- c(rowsum(weights, match(y, counts)))
  list(
    dev.resids = function(y, mu, wt, theta = NULL) {
      if (is.null(theta)) family$dev.resids(y, mu, wt) else sum_deviance(mu, theta)$deviance
    },
    Dd = function(y, mu, theta, ...) sum_deviance(mu, theta),
    ls = function(y, w, theta, scale) family$ls(counts, count_weights, theta, scale),
    linkinv = function(eta) {
      # pmax() takes longer than exp().
      mu <- exp(eta)
      if (isTRUE(min(mu) >= .Machine$double.eps)) mu else family$linkinv(eta)
    }
  )
}

# Returns a function of the means and of log(size) that gives the deviance of `y`, and its two
# derivatives in log(size). mgcv repeats most calls, so it caches the last result.
make_deviance_summation <- function(y, weights) {
  y <- as.double(y)
  weights <- as.double(weights)
  weighted_y <- weights * y
  floored_y <- pmax(y, 1)
  last <- list()
  function(mu, theta) {
    if (!identical(mu, last$mu)) {
      last <<- list(mu = mu, constant = 2 * sum_products(weighted_y, log(floored_y / mu)))
    }
    if (!identical(theta, last$theta)) {
      size <- exp(theta)
      shifted <- y + size
      ratio <- shifted / (mu + size)
      logarithm <- log(ratio)
      excess <- ratio - 1
      log_sum <- sum_products(weights, logarithm)
      slope <- -2 * size * (log_sum - sum_products(weights, excess))
      last[c("theta", "sums")] <<- list(theta, list(
        deviance = last$constant - 2 * (sum_products(weighted_y, logarithm) + size * log_sum),
        Dth = slope, Dth2 = slope - 2 * size^2 * sum_products(weights, excess * excess / shifted)
      ))
    }
    last$sums
  }
}

sum_products <- function(x, y) drop(crossprod(x, y))

# The fields of dDeta() that bgam.fitd() reads, for the log link. Those of the expected Hessian are
# promises, since only a fit with AR(1) errors reads them.
differentiate_count_deviance <- function(y, mu, wt, theta, family, deriv) {
  size <- exp(theta)
  shifted <- mu + size
  curvature <- mu * (y + size) / shifted
  fields <- list2env(list(
    Deta2 = curvature / shifted * wt * (2 * size), Deta.Deta2 = (mu - y) / curvature
  ))
  delayedAssign("EDeta2", mu / shifted * wt * (2 * size), assign.env = fields)
  delayedAssign("Deta.EDeta2", (mu - y) / mu, assign.env = fields)
  fields
}
