# The same problem on fewer rows. mgcv starts from the initial values of the full problem, so it
# takes the same steps to the same fit. Each field that depends on the rows is then restored.

# The smooths that tests/parity/test_shortcuts.py verifies with merged rows. The root of a least
# squares problem is valid for any design.
mergeable_smooths <- c(
  "tprs.smooth", "ts.smooth", "cr.smooth", "cs.smooth", "cyclic.smooth", "pspline.smooth",
  "tensor.smooth", "random.effect"
)
# The fields of a setup that a compression replaces.
compressed_fields <- c("X", "y", "w", "offset", "n", "n.true")

# As mgcv::gam(G = G, ...). Equal rows are merged if `columns` has the columns that the model reads.
estimate_with_shortcuts <- function(G, ..., columns = NULL) { # nolint: object_name_linter.
  compressed <- compress_rows(G, list(...), columns)
  model <- if (!is.null(compressed)) {
    tryCatch(estimate_compressed(G, compressed, ...), inexact_fit = function(condition) NULL)
  }
  model %||% run_gam(G, ...)
}

# The allow-list: returns `setup` with fewer rows, or NULL. `arguments` are those of gam(). For GCV,
# mgcv already reduces a gaussian problem to its triangular factor.
compress_rows <- function(setup, arguments, columns) {
  is_supported <- isTRUE(arguments$method %in% c("REML", "ML")) &&
    all(names(arguments) %in% c("method", "scale", "gamma", "in.out", "control")) &&
    !isTRUE(arguments$control$edge.correct > 0) && length(setup$sp) > 0 &&
    setup$n > ncol(setup$X) && !is.matrix(setup$y) && all(setup$w > 0)
  if (!is_supported) {
    NULL
  } else if (is_least_squares_family(setup$family)) {
    compress_least_squares(setup)
  } else if (!is.null(columns) && can_merge_rows(setup)) {
    merge_duplicate_rows(setup, columns)
  }
}

can_merge_rows <- function(setup) {
  classes <- vapply(setup$smooth, function(smooth) class(smooth)[1], "")
  has_frequency_weights(setup$family) && has_unbounded_predictor(setup$family) &&
    setup$intercept && all(classes %in% mergeable_smooths)
}

# Under other links the fit can stop at a boundary, at a point that depends on the initial values.
has_unbounded_predictor <- function(family) {
  family$link %in% c("logit", "probit", "cloglog", mgcv::fix.family.link(family)$canonical)
}

# Runs gam() on `setup`, with its optimization on the rows of `compressed`.
estimate_compressed <- function(setup, compressed, ...) {
  namespace <- asNamespace("mgcv")
  family <- setup$family
  is_least_squares <- is_least_squares_family(family)
  optimize_compressed <- function(G, gamma, ...) { # nolint: object_name_linter.
    problem <- replace(G, compressed_fields, compressed[compressed_fields])
    if (!is_least_squares) {
      model <- call_with_square_steps("gam.outer", problem, gamma = gamma, ...)
      return(restore_merged_fit(model, setup, compressed, gamma))
    }
    overrides <- list(newton = make_gaussian_optimizer(problem))
    optimize_score <- override_mgcv("gam.outer", overrides)$gam.outer
    model <- tryCatch(
      optimize_score(G = problem, gamma = gamma, ...),
      warning = stop_inexact_fit, error = stop_inexact_fit
    )
    restore_least_squares_fit(check_compressed_fit(model), setup)
  }
  # The root has the column norms of the design, and mgcv's initial values depend only on those.
  compute_initial_sp <- function(x, y, weights, ...) {
    rows <- if (is_least_squares) compressed else setup
    namespace$initial.spg(rows$X, rows$y, rows$w, ...)
  }
  # mgcv finds the coefficients of a constant by a QR decomposition of the design.
  fit_constant <- function(...) {
    mu <- mean(setup$y)
    list(
      null.coef = c(family$linkfun(mu), numeric(ncol(setup$X) - 1)),
      null.scale = mean(family$dev.resids(setup$y, rep(mu, setup$n), setup$w))
    )
  }
  scope <- override_mgcv(c("gam", "estimate.gam"), list(
    gam.outer = optimize_compressed, initial.spg = compute_initial_sp, get.null.coef = fit_constant
  ))
  # gam() reads `intercept` only to fit the null model of an offset, whose deviance is restored.
  scope$gam(G = replace(setup, "intercept", FALSE), ...)
}

# A failure of the optimizer, the scale of an interpolating fit, and the coefficients that a rank
# deficiency sets to zero depend on rounding errors. Only the plain fit reproduces those.
stop_inexact_fit <- function(...) {
  stop(errorCondition("The compressed fit can differ from the plain fit.", class = "inexact_fit"))
}

# Returns the least squares fit `model` unless it depends on rounding errors. Residuals under 1e-8
# of the response have lost half of their digits.
check_compressed_fit <- function(model) {
  is_interpolating <- model$deviance <= .Machine$double.eps * sum(model$prior.weights * model$y^2)
  if (is_interpolating || model$rank < length(model$coefficients)) stop_inexact_fit()
  model
}

# Least squares needs only a square root of the Gram matrix of the design and response, as in bam().
compress_least_squares <- function(setup) {
  # The weights enter the REML score, and so its tolerance, through their geometric mean.
  mean_weight <- exp(mean(log(setup$w)))
  root <- compute_gram_root(sqrt(setup$w / mean_weight) * cbind(setup$X, setup$y - setup$offset))
  if (is.null(root)) {
    return(NULL)
  }
  size <- nrow(root)
  setup[compressed_fields] <- list(
    root[, -size, drop = FALSE], root[, size], rep(mean_weight, size), numeric(size), size, setup$n
  )
  setup
}

restore_least_squares_fit <- function(model, setup) {
  model <- restore_rows(model, setup)
  model$hat <- setup$w * as.vector((setup$X %*% model$rV)^2 %*% rep(1, ncol(model$rV)))
  deviance <- if (model$scale.estimated) model$deviance else model$scale * sum(setup$w)
  model$aic <- compute_conditional_aic(model, deviance)
  model
}

# Replaces each set of equal rows by one row with the sum of their weights. `groups` has the index
# of that row for each row of `setup`.
merge_duplicate_rows <- function(setup, columns) {
  refine_groups <- function(groups, x) {
    pairs <- groups + setup$n * as.numeric(match(x, x))
    match(pairs, pairs)
  }
  groups <- Reduce(refine_groups, c(columns, list(setup$y, setup$offset)), 0)
  rows <- unique(groups)
  setup[c(compressed_fields, "groups")] <- list(
    setup$X[rows, , drop = FALSE], setup$y[rows], as.vector(rowsum(setup$w, groups)),
    setup$offset[rows], length(rows), length(rows), match(groups, rows)
  )
  setup
}

restore_merged_fit <- function(model, setup, merged, gamma) {
  family <- model$family
  groups <- merged$groups
  fractions <- setup$w / merged$w[groups]
  fields <- c(
    lapply(model[c("z", "residuals")], function(x) x[groups]),
    lapply(model[c("hat", "working.weights")], function(x) fractions * x[groups])
  )
  model <- replace(restore_rows(model, setup), names(fields), fields)
  model$aic <- compute_conditional_aic(model, model$deviance)
  # The saturated likelihood of a proportion has a binomial coefficient, which merging changes.
  compute_saturated <- function(rows) family$ls(rows$y, rows$w, rep(1, rows$n), 1)[1]
  model$gcv.ubre <- model$gcv.ubre + (compute_saturated(merged) - compute_saturated(setup)) / gamma
  if (any(setup$offset != 0)) {
    model$null.deviance <- glm.fit(
      rep(1, merged$n), merged$y, merged$w,
      offset = merged$offset, family = family
    )$deviance
  }
  model
}

compute_conditional_aic <- function(model, deviance) {
  trials <- rep(1, length(model$y))
  model$family$aic(model$y, trials, model$fitted.values, model$prior.weights, deviance) +
    2 * sum(model$edf)
}

# Recomputes the fields of `model` that follow from its coefficients and the rows of `setup`.
restore_rows <- function(model, setup) {
  family <- setup$family
  sum_deviance <- function(mu) sum(family$dev.resids(setup$y, mu, setup$w))
  eta <- as.vector(setup$X %*% model$coefficients) + setup$offset
  mu <- family$linkinv(eta)
  slope <- family$mu.eta(eta)
  model$y <- setup$y
  model$prior.weights <- setup$w
  model$offset <- setup$offset
  model$linear.predictors <- eta
  model$fitted.values <- mu
  model$residuals <- (setup$y - mu) / slope
  model$z <- eta - setup$offset + model$residuals
  model$weights <- model$working.weights <- setup$w * slope^2 / family$variance(mu)
  model$deviance <- sum_deviance(mu)
  model$df.null <- setup$n - 1L
  model$df.residual <- setup$n - sum(model$edf)
  # gam() ignores the offset in the null model of a formula without an intercept.
  offset <- if (setup$intercept && is_least_squares_family(family)) setup$offset else 0 * eta
  model$null.deviance <- sum_deviance(weighted.mean(setup$y - offset, setup$w) + offset)
  model
}
