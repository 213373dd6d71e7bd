# A second optimization for smooths of a column with a few distant values. mgcv scales its initial
# smoothing parameter to the whole range, at which the curve is straight across all the other rows.
# The REML score is flat there, so the optimizer stops, even if the effect is strong.

# The ratio of a column's range to the part outside its large gaps, above which mgcv often stalls.
min_stall_ratio <- 30
# A gap is large if it exceeds this fraction of the range.
large_gap_fraction <- 0.2
# mgcv's own optimum is kept unless the second is better by this much in log-likelihood.
min_restart_gain <- 2

# Returns `model`, or a better fit from `estimate`, which takes the argument `in.out` of gam().
restart_stalled_fit <- function(model, setup, estimate) {
  get_score <- function(model) utils::tail(model$outer.info$score.hist, 1)
  smooths <- Filter(function(smooth) has_distant_values(smooth, setup$mf), setup$smooth)
  if (length(smooths) == 0 || length(get_score(model)) == 0) {
    return(model)
  }
  sp <- model$sp
  weights <- abs(model$weights %||% setup$w)
  initial_sp <- mgcv::initial.sp(sqrt(weights) * setup$X, setup$S, setup$off)
  for (smooth in smooths) {
    x <- unique(setup$mf[[smooth$term]])
    # The penalty of a cubic spline scales with the cube of the unit of its column.
    scaling <- (2 * IQR(x) / diff(range(x)))^3
    index <- match(TRUE, startsWith(names(sp), smooth$label))
    if (!is.na(index)) sp[index] <- scaling * initial_sp[match(smooth$first.para, setup$off)]
  }
  theta <- if (!is.null(model$family$putTheta)) model$family$getTheta()
  restarted <- tryCatch(
    suppressWarnings(estimate(in.out = list(sp = sp, scale = model$sig2))),
    error = function(condition) model
  )
  if (isTRUE(get_score(restarted) < get_score(model) - min_restart_gain)) {
    return(restarted)
  }
  # Both fits share one family object.
  if (!is.null(theta)) model$family$putTheta(theta)
  model
}

has_distant_values <- function(smooth, frame) {
  if (!is_cubic_thin_plate(smooth)) {
    return(FALSE)
  }
  x <- as.numeric(frame[[smooth$term]])
  # A large gap contains an empty bin of half its width, and counting is cheaper than sorting.
  bin_count <- 2 / large_gap_fraction
  if (all(tabulate((x - min(x)) * (bin_count / (max(x) - min(x))) + 1, bin_count) > 0)) {
    return(FALSE)
  }
  gaps <- diff(sort.int(unique(x)))
  occupied <- sum(gaps[gaps <= large_gap_fraction * sum(gaps)])
  occupied > 0 && sum(gaps) > min_stall_ratio * occupied
}
