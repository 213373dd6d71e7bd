# Componentwise boosting by mboost. Numeric columns are already scaled to [0, 1].

# Returns the base learner of column `x`, or NULL if `x` is constant where `is_training`.
# The learner is built on the sorted distinct values, so a factor's design has one row per level.
create_base_learner <- function(x, is_training) {
  observed <- unique(x[is_training])
  if (length(observed) == 1) {
    return(NULL)
  }
  if (is.factor(x)) {
    # A level without training rows has no estimate, so it is replaced by the mode.
    x <- droplevels(replace(x, !x %in% observed, levels(x)[which.max(table(x[is_training]))]))
  }
  values <- sort(unique(x))
  index <- match(x, values)
  if (length(observed) <= 4) {
    mboost::bols(values, index = index)
  } else if (is.factor(x)) {
    mboost::bols(values, index = index, df = 4)
  } else {
    mboost::bbs(values, index = index, df = 4)
  }
}

# Returns the design of `learner` and the matrices of its penalized least-squares fit.
build_boosting_smoother <- function(learner, weights) {
  design <- Matrix::Matrix(mboost::extract(learner, "design"), sparse = TRUE)
  index <- learner$get_index()
  rows <- design[index, , drop = FALSE]
  gram <- as.matrix(Matrix::crossprod(rows * weights, rows))
  penalty <- learner$dpp(weights)$df()[["lambda"]] * as.matrix(mboost::extract(learner, "penalty"))
  list(design = design, index = index, rows = rows, gram = gram, inverse = solve(gram + penalty))
}

# mboost spends most of its time computing every learner's residuals at every step. This composite
# learner replaces all of `smoothers`, and makes the same choice from their cross-products.
create_composite_learner <- function(smoothers, weights) {
  collect_field <- function(name) unname(lapply(smoothers, `[[`, name))
  weighted <- do.call(cbind, collect_field("rows")) * weights
  gram <- Matrix::bdiag(collect_field("gram"))
  inverse <- Matrix::bdiag(collect_field("inverse"))
  block <- rep(seq_along(smoothers), vapply(collect_field("gram"), ncol, 0L))
  steps <- list()
  fit_step <- function(y) {
    products <- as.vector(Matrix::crossprod(weighted, y))
    beta <- as.vector(inverse %*% products)
    best <- which.max(rowsum(beta * (2 * products - as.vector(gram %*% beta)), block))
    steps[[length(steps) + 1]] <<- list(name = names(smoothers)[best], beta = beta[block == best])
    create_boosting_step(smoothers[[best]], beta[block == best])
  }
  learner <- list(dpp = function(...) list(fit = fit_step), get_steps = function() steps)
  structure(learner, class = "blg")
}

# mboost retains every step, so a step must not hold a vector with one element per row.
create_boosting_step <- function(smoother, beta) {
  force(smoother)
  compute_fitted <- function() as.vector(smoother$design %*% beta)[smoother$index]
  structure(list(model = beta, fitted = compute_fitted), class = "bm")
}

# mboost estimates no intercept when it is given an offset. `glm_family` names a family of stats.
fit_boosting_intercept <- function(response, glm_family, weights) {
  family <- getExportedValue("stats", glm_family)()
  ones <- matrix(1, length(weights))
  glm.fit(ones, response$y, weights, offset = response$.offset, family = family)$coefficients
}

# Runs `step_count` steps from the linear predictor `eta`. `mboost_family` names a family of mboost.
# The risk is weighted by `test_weights` unless that is NULL.
run_boosting_segment <- function(data, y, mboost_family, is_binary, weights, test_weights, eta,
                                 step, step_count) {
  loadNamespace("mboost") # Loading sets mboost's options, so it must precede options().
  # With sparse bases, mboost warns about every knot interval that a skewed column leaves empty.
  previous_options <- options(mboost_useMatrix = FALSE)
  on.exit(options(previous_options))
  learners <- Filter(Negate(is.null), lapply(data, create_base_learner, weights > 0))
  if (length(learners) == 0) {
    return(list(eta = eta, risk = numeric(step_count + 1)))
  }
  smoothers <- lapply(learners, build_boosting_smoother, weights)
  composite <- create_composite_learner(smoothers, weights)
  scale <- if (is_binary) 2 else 1 # mboost's binomial link is half the logit.
  is_fold <- !is.null(test_weights)
  model <- mboost::mboost_fit(
    list(composite = composite), if (is_binary) factor(y) else y, weights,
    offset = eta / scale, family = getExportedValue("mboost", mboost_family)(),
    oobweights = test_weights,
    control = mboost::boost_control(step_count, step, risk = if (is_fold) "oobag" else "inbag")
  )
  segment <- list(eta = scale * model$fitted(), risk = model$risk())
  if (is_fold) {
    return(segment)
  }
  selected <- vapply(composite$get_steps(), `[[`, "", "name")
  betas <- split(lapply(composite$get_steps(), `[[`, "beta"), selected)
  effects <- Map(function(name, updates) {
    total <- scale * step * Reduce(`+`, updates)
    if (is.factor(data[[name]])) as.vector(smoothers[[name]]$design %*% total) else total
  }, names(betas), betas)
  c(segment, list(effects = effects, gains = lapply(split(-diff(segment$risk), selected), sum)))
}
