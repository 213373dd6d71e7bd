# Vectorized equivalents of the functions of mgcv's multinom(), which loop over the rows in R.

is_multinomial_family <- function(family) family$family == "multinom"

# As the family's `rd`, with the same random numbers. `mu` has the linear predictors.
draw_multinomial_classes <- function(mu, wt, scale) {
  odds <- exp(cbind(0, mu))
  probabilities <- odds / rowSums(odds)
  uniform <- runif(nrow(odds))
  classes <- cumulative <- 0
  for (i in seq_len(ncol(odds) - 1)) {
    cumulative <- cumulative + probabilities[, i]
    classes <- classes + (cumulative <= uniform)
  }
  classes
}

# As the family's `residuals`: positive where the most probable class is the observed one.
compute_multinomial_residuals <- function(object, type = "deviance") {
  match.arg(type)
  probabilities <- object$family$predict(object$family, eta = object$fitted.values)[[1]]
  observed <- probabilities[cbind(seq_along(object$y), object$y + 1)]
  signs <- 2 * (max.col(probabilities, "first") == object$y + 1) - 1
  signs * sqrt(-2 * log(pmax(.Machine$double.eps, observed)))
}
