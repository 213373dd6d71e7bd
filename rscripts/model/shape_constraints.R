# Models with shape constraints. Only scasm() enforces them: gam() ignores them silently.

has_shape_constraint <- function(formula) {
  is_constrained <- function(node) {
    if (!is.call(node)) {
      return(FALSE)
    }
    parts <- as.list(node)
    "sc" %in% eval(parts$bs, baseenv()) || any(vapply(parts[-1], is_constrained, NA))
  }
  any(vapply(c(formula), is_constrained, NA))
}

# Older model files lack the field `is_scasm`.
is_scasm_fit <- function(model) isTRUE(model$is_scasm) || has_shape_constraint(model$formula)

# As estimate_gam(), for a `setup` from scasm().
estimate_scasm <- function(setup, ...) {
  if (is_grouped_family(setup$family)) {
    stop_validation("Family 'gfam' cannot have shape constraints. Omit monotone.")
  }
  # scasm() draws random numbers for the uncertainty of its smoothing parameters.
  fit_with <- function(estimator) with_seed(0, estimate_gam(setup, ..., estimator = estimator))
  # Model files store the attribute, so its name is part of their format.
  retry_with_patch <- function(condition) structure(fit_with(fit_patched_scasm), is_mended = TRUE)
  model <- tryCatch(fit_with(mgcv::scasm), error = retry_with_patch, warning = retry_with_patch)
  if (!model$outer.info$converged) warning("scasm() did not converge.")
  model$design <- setup$X
  complete_scasm(model)
}

is_patched_scasm <- function(model) isTRUE(attr(model, "is_mended"))

# scasm() of mgcv 1.9.4 weights its deviance incorrectly, and omits parts of gam()'s result.
complete_scasm <- function(model) {
  family <- model$family
  # These families have no mean and variance from which to recompute the fields.
  if (inherits(family, "general.family")) {
    model$deviance <- model$deviance %||% sum(mgcv::residuals.gam(model)^2)
    model$null.deviance <- model$null.deviance %||% NaN
    return(model)
  }
  # gam() keeps the second limits of a censored target as an attribute, and scasm() as a column.
  if (is_censored_family(family)) model$y <- mark_censoring(model$y)
  model$deviance <- sum(compute_row_deviances(model, model$fitted.values))
  model$null.deviance <- compute_null_deviance(model)
  model$weights <- if (is.null(family$variance)) {
    pmax(compute_hessian_weights(model), 0)
  } else {
    compute_fisher_weights(model)
  }
  # summary.gam() would test each curve at too low a rank, and can then miss a strong effect.
  # R and edf1 give it the rank that matches the covariance, which ignores the constraint.
  design <- model.matrix(model)
  model$R <- qr.R(qr(sqrt(model$weights) * design, tol = 0))
  shrinkage <- model$Vp %*% crossprod(design, compute_hessian_weights(model) * design) / model$sig2
  model$edf1[] <- 2 * diag(shrinkage) - rowSums(shrinkage * t(shrinkage))
  model
}

# The row weights of the Hessian that scasm() inverts for Vp: observed information in an extended
# family, and otherwise expected information. With other weights, edf1 can be near or below 0.
compute_hessian_weights <- function(model) {
  family <- model$family
  if (!inherits(family, "extended.family")) {
    return(model$weights)
  }
  differentiate <- get("dDeta", asNamespace("mgcv"))
  mu <- model$fitted.values
  differentiate(model$y, mu, model$prior.weights, family$getTheta(), family, 0)$Deta2 / 2
}

# The covariance of the coefficients given the active constraints, which scasm()'s edf counts.
compute_constrained_covariance <- function(model) {
  cross <- tcrossprod(model$Vp, model$Ain)
  variances <- model$Ain %*% cross
  slack <- drop(model$Ain %*% model$coefficients - model$bin)
  # An active constraint holds to rounding error, which is far below its standard error.
  active <- which(slack < 1e-6 * sqrt(diag(variances)))
  if (length(active) == 0) {
    return(model$Vp)
  }
  cross <- cross[, active, drop = FALSE]
  # Constraints can be redundant, and then have no coefficient.
  gain <- qr.coef(qr(variances[active, active, drop = FALSE], tol = 1e-12), t(cross))
  model$Vp - cross %*% replace(gain, is.na(gain), 0)
}

# scasm() also fails if its initial estimate is outside the range of the link, or if the
# constraints make a curve constant.
fit_patched_scasm <- function(G, ...) { # nolint: object_name_linter.
  setup <- G
  has_mean <- !is.matrix(setup$y) && !inherits(setup$family, "general.family")
  if (setup$intercept && has_mean) {
    setup$beta0[1] <- setup$family$linkfun(weighted.mean(setup$y, setup$w)) - mean(setup$offset)
  }
  fit <- create_patched_scasm()
  model <- fit(G = setup, ...)
  is_constant <- unlist(lapply(model$smooth, function(smooth) {
    rep(abs(sum(model$edf[smooth$first.para:smooth$last.para])) < 1e-8, sum(smooth$sp < 0))
  }))
  # A constant curve's smoothing parameter is unidentified, and stalls the others unless fixed.
  if (any(is_constant) && !all(is_constant)) {
    model <- fit(G = setup, sp = ifelse(is_constant, 1, -1), ...)
  }
  model
}

# Returns a copy of scasm() that does not assume that each curve has a free coefficient.
create_patched_scasm <- function() {
  patched <- new.env(parent = asNamespace("mgcv"))
  for (name in c("scasm", "scasm.fit", "getVb", "trSiSZ")) {
    patched[[name]] <- get(name, asNamespace("mgcv"))
    environment(patched[[name]]) <- patched
  }
  patched$chol <- function(x, ...) if (length(x)) base::chol(x, ...) else x
  patched$Rrank <- function(x, ...) if (length(x)) mgcv::Rrank(x, ...) else 0
  patched$ZHZtproj <- function(inner, constraints) {
    active <- unlist(lapply(constraints, function(term) term$ii[seq_len(term$q)]))
    full <- diag(0, nrow(inner) + length(active))
    free <- setdiff(seq_len(nrow(full)), active)
    full[free, free] <- inner
    for (term in constraints) {
      full[term$ii, ] <- qr.qy(term$qra, full[term$ii, ])
      full[, term$ii] <- t(qr.qy(term$qra, t(full[, term$ii])))
    }
    full
  }
  patched$scasm
}
