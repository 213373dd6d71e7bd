# COSSO (Lin and Zhang 2006) on a subset of basis rows. Numeric columns are scaled to [0, 1].
# `theta` weights the features' kernels, `penalty` is lambda and `budget` is M.

# Returns one feature's kernel matrix between the values `x` and the values `basis`.
compute_cosso_kernel <- function(x, basis) {
  if (is.factor(x)) {
    return(nlevels(x) * outer(as.integer(x), as.integer(basis), "==") - 1)
  }
  distinct <- unique(x)
  evaluate_polynomials <- function(u) cbind(u - 0.5, ((u - 0.5)^2 - 1 / 12) / 2)
  square <- (abs(outer(distinct, basis, "-")) - 0.5)^2
  kernel <- tcrossprod(evaluate_polynomials(distinct), evaluate_polynomials(basis)) -
    (square * (square - 0.5) + 7 / 240) / 24
  kernel[match(x, distinct), , drop = FALSE]
}

# Each kernel is flattened to a column, so that their weighted sum is one product.
create_cosso_problem <- function(data, y, basis, is_binary) {
  template <- numeric(length(y) * length(basis))
  kernels <- vapply(data, function(x) compute_cosso_kernel(x, x[basis]), template)
  handle(list(kernels = kernels, y = y, basis = basis, is_binary = is_binary))
}

# Returns the weighted kernel in coordinates with a ridge penalty, after an intercept column.
build_cosso_design <- function(problem, theta) {
  kernel <- problem$kernels %*% theta
  dim(kernel) <- c(length(problem$y), length(problem$basis))
  spectrum <- eigen(kernel[problem$basis, , drop = FALSE], symmetric = TRUE)
  is_nonzero <- spectrum$values > 1e-10 * spectrum$values[1]
  vectors <- spectrum$vectors[, is_nonzero, drop = FALSE]
  whitening <- t(t(vectors) / sqrt(spectrum$values[is_nonzero]))
  list(x = cbind(1, kernel %*% whitening), whitening = whitening)
}

# Returns half the deviance: the negative log-likelihood, or half the sum of squares.
compute_cosso_loss <- function(y, eta, is_binary) {
  if (is_binary) -sum(plogis((2 * y - 1) * eta, log.p = TRUE)) else sum((y - eta)^2) / 2
}

# Minimizes the loss of `offset + x b` plus `compute_penalty(b)` by Newton's method with step
# halving. `solve_step` minimizes b' hessian b / 2 - target' b + compute_penalty(b).
minimize_cosso_loss <- function(x, y, offset, is_binary, start, compute_penalty, solve_step) {
  if (!is_binary) {
    return(solve_step(crossprod(x), drop(crossprod(x, y - offset))))
  }
  evaluate_point <- function(b) {
    eta <- offset + drop(x %*% b)
    list(b = b, eta = eta, value = compute_cosso_loss(y, eta, TRUE) + compute_penalty(b))
  }
  current <- evaluate_point(start)
  for (iteration in 1:100) {
    mu <- plogis(current$eta)
    hessian <- crossprod(x * sqrt(pmax(mu * (1 - mu), 1e-10)))
    target <- drop(hessian %*% current$b + crossprod(x, y - mu))
    proposal <- evaluate_point(solve_step(hessian, target))
    tolerance <- 1e-8 * (current$value + 0.1)
    while (proposal$value > current$value + tolerance) {
      proposal <- evaluate_point((proposal$b + current$b) / 2)
    }
    if (proposal$value > current$value - tolerance) {
      return(proposal$b)
    }
    current <- proposal
  }
  warning("COSSO's Newton steps did not converge in 100 iterations.")
  current$b
}

# The smoothing step: returns the intercept and the whitened coefficients.
fit_cosso_smoother <- function(problem, design, rows, penalty, start = numeric(ncol(design$x))) {
  strength <- length(rows) * penalty * if (problem$is_binary) 1 else 2
  ridge <- c(0, rep(strength, ncol(design$whitening)))
  minimize_cosso_loss(
    design$x[rows, , drop = FALSE], problem$y[rows], 0, problem$is_binary, start,
    compute_penalty = function(b) sum(ridge * b^2) / 2,
    solve_step = function(hessian, target) solve(hessian + diag(ridge, length(ridge)), target)
  )
}

# Returns each feature's kernel times `coefficients`, with one column per feature.
compute_cosso_components <- function(problem, coefficients) {
  n <- length(problem$y)
  compute_component <- function(j) drop(matrix(problem$kernels[, j], n) %*% coefficients)
  vapply(seq_len(ncol(problem$kernels)), compute_component, numeric(n))
}

# The selection step: returns theta for each of `budgets`, starting from equal weights.
fit_cosso_weights <- function(problem, equal_design, rows, penalty, budgets) {
  b <- fit_cosso_smoother(problem, equal_design, rows, penalty)
  coefficients <- equal_design$whitening %*% b[-1]
  components <- compute_cosso_components(problem, coefficients)
  roughness <- drop(crossprod(components[problem$basis, , drop = FALSE], coefficients))
  linear_costs <- length(rows) * penalty * roughness * if (problem$is_binary) 1 else 0.5
  lapply(budgets, function(budget) {
    minimize_cosso_loss(
      components[rows, , drop = FALSE], problem$y[rows], b[1], problem$is_binary,
      start = rep(min(1, budget / length(linear_costs)), length(linear_costs)),
      compute_penalty = function(theta) sum(linear_costs * theta),
      solve_step = function(hessian, target) {
        solve_budget_constrained_qp(hessian, target - linear_costs, budget)
      }
    )
  })
}

solve_budget_constrained_qp <- function(hessian, target, budget) {
  p <- length(target)
  scale <- mean(diag(hessian))
  if (scale == 0) {
    return(numeric(p))
  }
  # solve.QP needs a definite matrix, which collinear features or p > n would not give.
  definite <- hessian / scale + diag(1e-9, p)
  best <- quadprog::solve.QP(definite, target / scale, cbind(diag(p), -1), c(numeric(p), -budget))
  theta <- best$solution
  replace(theta, theta <= 1e-7 | seq_len(p) %in% best$iact, 0)
}

build_equal_weight_design <- function(problem) {
  build_cosso_design(problem, rep(1, ncol(problem$kernels)))
}

compute_cosso_test_deviance <- function(problem, design, b, rows) {
  eta <- (design$x %*% b)[rows]
  2 * compute_cosso_loss(problem$y[rows], eta, problem$is_binary) / length(rows)
}

# Returns held-out deviances, with one row per split and one column per penalty.
cross_validate_cosso_penalties <- function(problem, splits, penalties) {
  equal_design <- build_equal_weight_design(problem)
  losses <- matrix(0, length(splits), length(penalties))
  for (i in seq_along(splits)) {
    b <- numeric(ncol(equal_design$x))
    for (j in seq_along(penalties)) {
      b <- fit_cosso_smoother(problem, equal_design, splits[[i]]$train, penalties[j], start = b)
      losses[i, j] <- compute_cosso_test_deviance(problem, equal_design, b, splits[[i]]$test)
    }
  }
  losses
}

# Returns held-out deviances, with one row per split and one column per budget.
cross_validate_cosso_budgets <- function(problem, splits, penalty, budgets) {
  equal_design <- build_equal_weight_design(problem)
  do.call(rbind, lapply(splits, function(split) {
    thetas <- fit_cosso_weights(problem, equal_design, split$train, penalty, budgets)
    vapply(thetas, function(theta) {
      design <- build_cosso_design(problem, theta)
      b <- fit_cosso_smoother(problem, design, split$train, penalty)
      compute_cosso_test_deviance(problem, design, b, split$test)
    }, 0)
  }))
}

fit_cosso <- function(problem, penalty, budget) {
  rows <- seq_along(problem$y)
  equal_design <- build_equal_weight_design(problem)
  theta <- fit_cosso_weights(problem, equal_design, rows, penalty, budget)[[1]]
  design <- build_cosso_design(problem, theta)
  b <- fit_cosso_smoother(problem, design, rows, penalty)
  coefficients <- drop(design$whitening %*% b[-1])
  list(
    theta = theta, intercept = b[1], coefficients = coefficients,
    effect_sds = theta * apply(compute_cosso_components(problem, coefficients), 2, sd)
  )
}

predict_cosso <- function(data, basis, theta, intercept, coefficients) {
  compute_component <- function(x, basis_values, weight) {
    weight * drop(compute_cosso_kernel(x, basis_values) %*% coefficients)
  }
  Reduce(`+`, Map(compute_component, data, basis, theta), intercept)
}
