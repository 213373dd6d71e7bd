# Setup and estimation with gam(). `data` is a list of columns under their aliases, with the
# response in `y` and any weights in `.weights`.

# Without `objects`, each option that refers to one is NULL, which suffices to inspect the terms.
make_formula <- function(text, objects = NULL) {
  scope <- asNamespace("mgcv")
  if (grepl("objects$", text, fixed = TRUE)) {
    scope <- list2env(list(objects = restore_objects(objects)), parent = scope)
  }
  as.formula(text, env = scope)
}

# mgcv accepts a formula without a response only in a list of formulas, so `text` gets one.
interpret_formula <- function(text) {
  mgcv::interpret.gam(make_formula(sub("^[^~]*~", "y ~", text)))
}

set_up_gam <- function(formula, data, family, ..., is_scasm = has_shape_constraint(formula)) {
  weights <- if (!is.null(data$.weights)) quote(.weights)
  fitter <- if (is_scasm) quote(mgcv::scasm) else quote(mgcv::gam)
  # In a general family, a rounding error in a basis can move mgcv's coefficients by 1e-4.
  is_piecewise <- nrow(data) >= min_lanczos_knots && !inherits(family, "general.family")
  original <- formula
  if (is_piecewise) formula <- use_piecewise_splines(formula)
  setup <- eval(bquote(.(fitter)(
    formula,
    family = family, data = data, weights = .(weights), na.action = na.fail, fit = FALSE,
    drop.unused.levels = .(!uses_objects(formula)), ...
  )))
  if (is_piecewise) setup$formula <- original
  setup
}

# mgcv mistakes a linear column of very large or small magnitude for a rank deficiency, and silently
# drops an effect. Returns the coefficient transform that standardizes such columns, or NULL.
# With `all_columns`, it standardizes every linear column.
compute_standardization <- function(setup, all_columns = FALSE) {
  transform <- NULL
  penalized <- list_penalized_columns(setup)
  for (part in list_parametric_parts(setup)) {
    columns <- setdiff(part$columns[part$assign > 0], penalized)
    intercept <- setdiff(part$columns[part$assign == 0], penalized)
    linear <- setup$X[, columns, drop = FALSE]
    means <- if (length(intercept)) colMeans(linear) else numeric(length(columns))
    sds <- sqrt(colMeans((linear - rep(means, each = nrow(linear)))^2))
    # A factor of 1e4 in a column is 1e8 in the cross product: half of double precision.
    is_ill_scaled <- sds > 0 & (all_columns | abs(log10(sds)) > 4 | abs(means) > 1e4 * sds)
    if (any(is_ill_scaled)) {
      transform <- transform %||% diag(ncol(setup$X))
      transform[cbind(columns, columns)[is_ill_scaled, , drop = FALSE]] <- 1 / sds[is_ill_scaled]
      transform[intercept, columns[is_ill_scaled]] <- -means[is_ill_scaled] / sds[is_ill_scaled]
    }
  }
  transform
}

transform_coefficients <- function(model, transform) {
  # mvn() appends the coefficients of its covariance, which have no column in the design.
  indices <- seq_len(nrow(transform))
  transform <- `[<-`(diag(length(model$coefficients)), indices, indices, transform)
  model$coefficients[] <- transform %*% model$coefficients
  for (name in intersect(c("Vp", "Ve", "Vc"), names(model))) {
    model[[name]][] <- transform %*% tcrossprod(model[[name]], transform)
  }
  model$R[] <- model$R %*% backsolve(transform, diag(nrow(transform)))
  model
}

# The matrix of the quadratic form that sums the variance of each term over the rows.
compute_variance_penalty <- function(setup) {
  penalty <- diag(0, ncol(setup$X))
  for (columns in get_term_columns(setup)) {
    centred <- scale(setup$X[, columns, drop = FALSE], scale = FALSE)
    penalty[columns, columns] <- crossprod(centred) / nrow(centred)
  }
  penalty
}

# `prior_precision` multiplies the fixed penalty of compute_variance_penalty(). The value of that
# penalty at the fit is the model's `prior_penalty`. Exported scripts use the default `estimator`.
estimate_gam <- function(setup, ..., prior_precision = 0, estimator = mgcv::gam) {
  has_prior <- prior_precision > 0 && length(get_term_columns(setup)) > 0
  # mgcv finds the rank of a fixed penalty relative to its largest element.
  transform <- compute_standardization(setup, all_columns = has_prior)
  if (!is.null(transform)) setup$X[] <- setup$X %*% transform
  if (has_prior) setup$H <- prior_precision * compute_variance_penalty(setup)
  arguments <- list(...)
  if (!is.null(transform) && !is.null(arguments$start)) {
    arguments$start <- backsolve(transform, arguments$start)
  }
  estimate <- function(...) do.call(estimator, c(G = quote(setup), arguments, list(...)))
  model <- estimate()
  if (is.null(arguments$in.out)) model <- restart_stalled_fit(model, setup, estimate)
  if (has_prior) {
    # mgcv reports the coefficients of t2() in another basis than that of the fit.
    coefficients <- model$coefficients
    if (!is.null(setup[["P"]])) coefficients <- solve(setup[["P"]], coefficients)
    model$prior_penalty <- sum(coefficients * setup$H %*% coefficients)
  }
  if (is.null(transform)) model else transform_coefficients(model, transform)
}

# With several linear predictors, mgcv's Newton optimizer fails on a penalty of rank 1, as at k = 3,
# and can fail on a shared parametric term.
estimate_with_efs_fallback <- function(setup, method, ...) {
  estimate <- function(...) {
    estimate_gam(setup, method = method, ..., estimator = estimate_with_shortcuts)
  }
  is_default <- method == "REML" && !"optimizer" %in% ...names()
  may_fail <- any(setup$rank <= 1) || isTRUE(attr(attr(setup$X, "lpi"), "overlap"))
  if (!inherits(setup$family, "general.family") || !may_fail || !is_default) {
    return(estimate(...))
  }
  tryCatch(estimate(...), error = function(condition) estimate(..., optimizer = "efs"))
}

fit_scasm <- function(...) fit_gam(..., is_scasm = TRUE)

fit_gam <- function(formula, data, family, knots, settings,
                    is_scasm = has_shape_constraint(formula)) {
  force(family)
  if (is_scasm) check_scasm_arguments(settings$arguments)
  set_up <- function(...) {
    set_up_gam(
      formula, data, family,
      knots = knots, select = settings$select, ..., is_scasm = is_scasm
    )
  }
  setup <- convert_setup_errors(reject_ignored_sp(
    do.call(set_up, select_setup_arguments(settings$arguments))
  ))
  check_initial_values(setup, settings$arguments)
  arguments <- c(
    list(quote(setup), gamma = settings$gamma, scale = settings$scale %||% 0),
    select_estimation_arguments(settings$arguments)
  )
  if (is_cox_family(family)) check_cox_design(setup$X)
  if (!is.null(attr(setup$nsdf, "drop.ind"))) {
    stop_validation(
      "A shared formula has a parametric term that its linear predictors already have. Remove ",
      "it from one side: for the intercept, end the shared formula with '- 1'."
    )
  }
  if (is_scasm) {
    if (settings$method != "REML") {
      stop_validation("Shape constraints need method='REML', not '", settings$method, "'.")
    }
    if (!is.null(settings$prior_precision)) {
      stop_validation("Shape constraints cannot have a prior. Omit prior_precision or monotone.")
    }
    model <- do.call(estimate_scasm, arguments)
    return(modifyList(model, list(design = NULL, is_scasm = TRUE)))
  }
  # mgcv can often fit more coefficients than rows. When it cannot, its errors do not say so.
  withCallingHandlers(
    do.call(estimate_with_efs_fallback, c(
      arguments,
      method = settings$method, prior_precision = settings$prior_precision %||% 0
    )),
    error = function(condition) {
      size <- format(dim(setup$X), big.mark = ",", trim = TRUE)
      if (ncol(setup$X) >= nrow(setup$X)) {
        stop_validation(
          "mgcv could not estimate ", size[2], " coefficients from ", size[1], " rows. ",
          "Use fewer columns or categories, or a smaller k."
        )
      }
    }
  )
}
