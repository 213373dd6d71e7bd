# The fits of one search, which share their rows and therefore their bases.

# The environment that the functions below take as `search`. `bases` caches thin plate bases.
create_search_workspace <- function(data, family) {
  search <- new.env(parent = emptyenv())
  search$family <- family
  search$data <- make_data_frame(data)
  search$bases <- new.env(parent = emptyenv())
  handle(search)
}

# The design matrix of `term` (formula text) and, for a smooth, its penalty and the dimension of the
# penalty's null space. `k` is 0 for a parametric term. With `values`, the design is evaluated at
# those values of `column` instead of at the rows.
build_term_basis <- function(search, column, k, term, values = NULL) {
  data <- if (is.null(values)) search$data[column] else setNames(list2DF(list(values)), column)
  if (k == 0) {
    return(list(design = model.matrix(reformulate(term), data)[, -1, drop = FALSE]))
  }
  spec <- eval(str2lang(term), list(search = search), asNamespace("mgcv"))
  smooth <- mgcv::smoothCon(spec, data, absorb.cons = TRUE)[[1]]
  penalty <- if (length(smooth$S)) smooth$S[[1]]
  list(design = smooth$X, penalty = penalty, null_space_dimension = 1)
}

set_up_base <- function(formula, data) {
  data <- make_data_frame(data)
  setup <- convert_setup_errors(set_up_gam(make_formula(formula), data, gaussian()))
  if (has_shape_constraint(setup$formula)) {
    stop_validation("base cannot have shape constraints. Use keep and monotone.")
  }
  if (attr(setup$pterms, "intercept") == 0) stop_validation("base cannot remove the intercept.")
  setup
}

# The label and coefficient count of each term of a base formula, and whether it is a random effect.
describe_base_terms <- function(formula, data) {
  catch_validation_error({
    setup <- set_up_base(formula, data)
    is_random <- function(smooth) inherits(smooth, c("random.effect", "fs.interaction"))
    labels <- get_term_labels(setup)
    list(
      label = labels,
      coefficient_count = lengths(get_term_columns(setup)),
      is_random = labels %in% vapply(Filter(is_random, setup$smooth), `[[`, "", "label")
    )
  })
}

# As build_term_basis(), for the term `label` in a gam `setup`. Multiple penalties are summed.
extract_term_basis <- function(setup, label) {
  columns <- get_term_columns(setup)[[match(label, get_term_labels(setup))]]
  smooth <- Find(function(smooth) smooth$label == label, setup$smooth)
  list(
    design = setup$X[, columns, drop = FALSE],
    penalty = Reduce(`+`, smooth$S),
    null_space_dimension = smooth$null.space.dim
  )
}

# As extract_term_basis(), for the base formula.
build_base_basis <- function(search, formula, label) {
  search$base_setup <- search$base_setup %||% set_up_base(formula, search$data)
  extract_term_basis(search$base_setup, label)
}

# The tolerance is the one with which mgcv finds the null space of a sum of penalties.
count_null_directions <- function(penalty) {
  eigenvalues <- eigen(penalty, symmetric = TRUE, only.values = TRUE)$values
  sum(eigenvalues <= eigenvalues[1] * .Machine$double.eps^0.66)
}

# As extract_term_basis(), for a pair or joint term in `formula`.
build_interaction_basis <- function(search, formula, label) {
  formula <- make_formula(formula)
  data <- search$data[all.vars(formula[[3]])]
  data$y <- 0
  basis <- extract_term_basis(set_up_gam(formula, data, gaussian()), label)
  if (!is.null(basis$penalty)) basis$null_space_dimension <- count_null_directions(basis$penalty)
  basis
}

# `settings` is FitOptions.r_arguments, with the method "REML" or "ML" unless `fitter` is "bam".
# A model from gam() includes its `design` matrix.
fit_subset_model <- function(formula, data, family, fitter, settings) {
  if (!is.null(settings$rho)) {
    return(fit_serial_subset(formula, data, family, settings))
  }
  variables <- all.vars(if (is.list(formula)) formula[[1]] else formula)
  data <- data[intersect(names(data), c(variables, ".weights"))]
  if (fitter == "bam") {
    return(fit_bam(formula, data, family, NULL, settings))
  }
  scale <- settings$scale %||% 0
  setup <- set_up_gam(formula, data, family)
  model <- if (has_shape_constraint(formula)) {
    estimate_scasm(setup, scale = scale)
  } else if (inherits(family, "general.family")) {
    estimate_with_efs_fallback(setup, method = "REML")
  } else {
    estimate_gam(
      setup,
      method = settings$method, scale = scale, prior_precision = settings$prior_precision %||% 0,
      estimator = function(...) {
        estimate_with_shortcuts(..., columns = data[names(data) != ".weights"])
      }
    )
  }
  model$design <- setup$X
  model
}

# The formula of `texts`, or a list of them if there are several. They can read `variables`.
make_subset_formula <- function(texts, variables = list()) {
  formulas <- lapply(texts, function(text) {
    formula <- make_formula(text)
    `environment<-`(formula, list2env(variables, parent = environment(formula)))
  })
  if (length(formulas) == 1) formulas[[1]] else formulas
}

# Fits `formula`, which is text and may read the cached bases of `search`, to its rows.
fit_workspace_model <- function(search, formula, fitter, settings) {
  formula <- make_subset_formula(formula, list(search = search))
  fit_subset_model(formula, search$data, make_family(search$family), fitter, settings)
}

# Fits `formula` to the rows of `search`, and returns the statistics of an evaluation.
# `defect` is NULL unless the fit is numerically unusable. `random_effects` is whether to test them.
# `with_design` is whether to return the design matrix of a model that has one.
fit_subset <- function(search, formula, fitter, settings, random_effects, with_design) {
  model <- fit_workspace_model(search, formula, fitter, settings)
  describe_subset_fit(search, model, formula, settings, random_effects, with_design)
}

describe_subset_fit <- function(search, model, formula, settings, random_effects, with_design) {
  columns <- search$data[intersect(names(search$data), all.vars(str2lang(formula)[[3]]))]
  c(get_fit_statistics(model), compute_term_tests(model, random_effects), list(
    prior_penalty = model$prior_penalty %||% 0,
    defect = find_fit_defect(model, columns),
    root = if (!is.null(model$design)) compute_centred_root(model$design),
    design = if (with_design) model$design,
    model = if (is.null(model$design)) handle(model),
    residuals = mgcv::residuals.gam(accelerate_residuals(model)),
    scale = model$scale,
    marginal_aic = if (settings$method == "ML") compute_marginal_aic(model),
    theta = get_fitted_theta(model)
  ))
}

# A square matrix whose columns have the same inner products as those of the centred `design`.
compute_centred_root <- function(design) {
  qr.R(qr(design - rep(colMeans(design), each = nrow(design)), tol = 0))
}

# NULL for a family without theta.
get_fitted_theta <- function(model) {
  if (!is.null(model$family$getTheta)) model$family$getTheta()
}

# The family's theta, by maximum likelihood at `eta`, a linear predictor without its offset: on the
# `working` scale of getTheta(), and on the `natural` one of the family's constructor.
estimate_theta <- function(search, eta) {
  data <- search$data[intersect(names(search$data), c("y", ".weights"))]
  data$eta <- eta + (search$data$.offset %||% 0)
  setup <- set_up_gam(make_formula("y ~ offset(eta)"), data, make_family(search$family))
  family <- mgcv::gam(G = setup, method = "ML")$family
  list(working = family$getTheta(), natural = family$getTheta(TRUE))
}

# The parameters are those that ML estimates: unpenalized coefficients and smoothing parameters.
compute_marginal_aic <- function(model) {
  n_unpenalized <- model$nsdf + sum(vapply(model$smooth, `[[`, 0, "null.space.dim"))
  2 * (model$gcv.ubre + n_unpenalized + length(model$sp))
}

# The working response and weights of IRLS at `eta`, a linear predictor without its offset. If `eta`
# is NULL, it is a constant near the mean of the response.
linearize_family <- function(search, eta, theta) {
  family <- make_family(search$family, theta)
  y <- search$data$y
  weights <- search$data$.weights %||% rep(1, length(y))
  offset <- search$data$.offset %||% 0
  if (is.null(eta)) {
    eta <- rep(family$linkfun(weighted.mean(y, weights)) - mean(offset), length(y))
  }
  mu <- family$linkinv(eta + offset)
  slope <- family$mu.eta(eta + offset)
  deviances <- if (isTRUE(family$validmu(mu))) pmax(family$dev.resids(y, mu, weights), 0) else Inf
  list(
    eta = eta,
    response = eta + (y - mu) / slope,
    weights = weights * slope^2 / family$variance(mu),
    residuals = sign(y - mu) * sqrt(deviances)
  )
}
