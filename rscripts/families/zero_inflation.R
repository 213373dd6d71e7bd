# Faster equivalents of the residuals and random draws of mgcv's ziP() and ziplss().

# Up to this mean, summing the probabilities from 0 is faster than the search of qpois().
max_summed_poisson_mean <- 15
# Closer to 1 than this, the rounding error of that sum could change the quantile.
min_summed_tail <- 1e-7

# As qpois(p, lambda), for vectors of equal length.
compute_poisson_quantiles <- function(p, lambda) {
  is_summed <- lambda <= max_summed_poisson_mean & p <= 1 - min_summed_tail
  is_summed <- is_summed & !is.na(is_summed)
  quantiles <- numeric(length(p))
  quantiles[!is_summed] <- qpois(p[!is_summed], lambda[!is_summed])
  rows <- which(is_summed)
  probability <- exp(-lambda[rows])
  remainder <- p[rows] - probability
  count <- 0
  while (length(active <- which(remainder > 0))) {
    rows <- rows[active]
    quantiles[rows] <- count <- count + 1
    probability <- probability[active] * lambda[rows] / count
    remainder <- remainder[active] - probability
  }
  quantiles
}

# The `rd` function of `family`. Those of ziP() and ziplss() spend most of their time in qpois().
get_fast_generator <- function(family) {
  override_symbols(family$rd, list(qpois = compute_poisson_quantiles))
}

# Returns the ziP() `family` with residuals that read the stored linear predictor, where mgcv's
# rebuild the design, and with a saturated likelihood that is maximized once for each count.
accelerate_zip_residuals <- function(family) {
  predict_mean <- function(object, ...) {
    c(compute_indirect_mean(family, matrix(object$linear.predictors))$fit)
  }
  maximize_likelihood <- family$saturated.ll
  family$saturated.ll <- function(y, family, wt = rep(1, length(y))) {
    if (any(wt != wt[1])) {
      return(maximize_likelihood(y, family, wt))
    }
    counts <- unique(c(y))
    maximize_likelihood(counts, family, rep(wt[1], length(counts)))[match(y, counts)]
  }
  family$residuals <- override_symbols(family$residuals, list(predict.gam = predict_mean))
  family
}
