# Estimation with bam(). `data` is as in estimation.R.

fit_bam <- function(formula, data, family, knots, settings) {
  if (has_shape_constraint(formula)) {
    stop_validation("bam cannot fit shape constraints. Use fitter='gam'.")
  }
  # Without smooths there is nothing to discretize, and gam() is fast.
  if (settings$discrete && length(mgcv::interpret.gam(formula)$smooth.spec) == 0) {
    if (is.null(settings$arguments)) {
      return(fit_gam(formula, data, family, knots, modifyList(settings, list(method = "REML"))))
    }
    settings$discrete <- FALSE
  }
  centres <- compute_centring_offsets(formula, data)
  uncentred <- data[names(centres)]
  data[names(centres)] <- Map(`-`, uncentred, centres)
  weights <- if (!is.null(data$.weights)) quote(.weights)
  # Setup and fit are one call, because bam(G = ...) is incorrect for non-Gaussian families.
  model <- convert_setup_errors(reject_ignored_sp(eval(bquote(splice = TRUE, make_bam(settings)(
    formula,
    family = family, data = data, weights = .(weights), na.action = na.fail, knots = knots,
    drop.unused.levels = .(!uses_objects(formula)),
    select = .(settings$select), gamma = .(settings$gamma), scale = .(settings$scale %||% 0),
    method = .(settings$method), discrete = .(settings$discrete), ..(as.list(settings$arguments))
  )))))
  model$call[[1]] <- quote(mgcv::bam)
  for (i in seq_along(model$smooth)) {
    class(model$smooth[[i]]) <- setdiff(class(model$smooth[[i]]), "piecewise.smooth")
  }
  if (needs_rank_correction(model)) model <- correct_design_root(model, data)
  if (length(centres)) model <- undo_centring(model, centres, uncentred)
  if (any(model$offset != 0)) model$null.deviance <- compute_null_deviance(model)
  model
}

make_bam <- function(settings) if (settings$discrete) make_discrete_bam() else make_piecewise_bam()

# Without discretization, bam() evaluates each basis at every row in every iteration. Returns a copy
# that builds and evaluates thin plate bases by running sums.
make_piecewise_bam <- function() {
  override_mgcv("bam", list(
    interpret.gam = function(formula) mgcv::interpret.gam(use_piecewise_splines(formula)),
    gam.setup = function(...) use_piecewise_bases(mgcv:::gam.setup(...))
  ))$bam
}

# Whether `model` is a discrete fit of a rank-deficient design with a fully penalized interaction,
# whose test depends on all of `model$R`. Any other model keeps the tests of plain bam().
needs_rank_correction <- function(model) {
  is_interaction <- function(smooth) {
    smooth$null.space.dim == 0 && (isTRUE(smooth$inter) || is.list(smooth$xt))
  }
  isTRUE(attr(model$R, "rank") < nrow(model$R)) && any(vapply(model$smooth, is_interaction, NA))
}

# A discrete bam() takes `R` from a pivoted chol(), whose rows beyond the rank are arbitrary. They
# are negligible unless the tolerance of chol(), which is relative to the largest column, is not
# negligible for another column. Then `R` is computed from the design at `data`.
correct_design_root <- function(model, data) {
  model$R[-seq_len(attr(model$R, "rank")), ] <- 0
  squares <- colSums(model$R^2)
  if (length(squares) * .Machine$double.eps * max(squares) > 1e-6 * min(squares)) {
    design <- sqrt(model$weights) * mgcv::predict.gam(model, data, type = "lpmatrix")
    if (model$AR1.rho != 0) design <- whiten_rows(design, link_rows(data, model$AR1.rho))
    padding <- matrix(0, max(ncol(design) - nrow(design), 0), ncol(design))
    model$R <- qr.R(qr(rbind(design, padding), tol = 0))
  }
  model$has_corrected_root <- TRUE
  model
}

# Converts a fit to columns less their `centres` into the fit to the `uncentred` columns.
undo_centring <- function(model, centres, uncentred) {
  transform <- diag(length(model$coefficients))
  transform[1, match(names(centres), names(model$coefficients))] <- -centres
  model <- transform_coefficients(model, transform)
  model$model[names(centres)] <- uncentred
  model
}

# bam() drops a linear column whose standard deviation is very small relative to its mean. Returns
# the means of such columns, after checking that subtracting them changes only the intercept.
compute_centring_offsets <- function(formula, data) {
  parametric <- terms(mgcv::interpret.gam(formula)$pf)
  variables <- as.list(attr(parametric, "variables"))[-c(1, 2, attr(parametric, "offset") + 1)]
  values <- lapply(variables, eval, data, asNamespace("mgcv"))
  names(values) <- vapply(variables, deparse1, "")
  is_ill_scaled <- function(x) is.numeric(x) && sd(x) > 0 && abs(mean(x)) > 1e4 * sd(x)
  ill_scaled <- Filter(is_ill_scaled, values)
  for (name in names(ill_scaled)) {
    is_main_effect <- sum(all.names(formula) == name) == 1 && name %in% labels(parametric) &&
      sum(attr(parametric, "factors")[name, ] > 0) == 1 && attr(parametric, "intercept") == 1
    if (!is_main_effect) {
      stop_validation(
        name, " varies too little relative to its mean for fitter='bam'. ",
        "Subtract its mean, or use fitter='gam'."
      )
    }
  }
  vapply(ill_scaled, mean, 0)
}
