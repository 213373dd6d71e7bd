# mgcv's Newton optimizer for a gaussian model, with each trial score from one Cholesky factor. The
# optimizer takes the steps of a plain fit, and mgcv's own gam.fit3() computes the final fit.

# The normal equations lose about log10 of the largest variance inflation factor in digits. Above
# this factor, gam.fit3() computes the trial score.
max_score_inflation <- 1e8
# The largest difference from gam.fit3() in the final gradient, and in the score relative to its
# size. The optimizer's own tolerance is 1e-6 of the score.
max_score_error <- 1e-7
# Whitened penalties have eigenvalues in [0, 1]. Larger off-diagonal elements are not rounding.
max_off_diagonal <- 1e-9

# Returns a replacement for mgcv's newton() on `setup`, as estimate.gam() passes it to gam.outer().
make_gaussian_optimizer <- function(setup) {
  namespace <- asNamespace("mgcv")
  problem <- diagonalize_penalties(setup)
  if (is.null(problem)) {
    return(namespace$newton)
  }
  # nolint start: object_name_linter.
  fit_exactly <- NULL
  fit_trial <- function(sp, deriv, gamma, scale, scoreType, start, mustart, ...) {
    fit_exactly <<- function(sp, deriv) {
      check_compressed_fit(namespace$gam.fit3(
        sp = sp, deriv = deriv, gamma = gamma, scale = scale, scoreType = scoreType, ...
      ))
    }
    compute_gaussian_score(problem, drop(sp), gamma, scale, scoreType) %||% fit_exactly(sp, deriv)
  }
  optimize_score <- override_mgcv("newton", list(gam.fit3 = fit_trial))$newton
  function(L, ...) {
    optimum <- optimize_score(L = L, ...)
    trial <- optimum$object
    model <- fit_exactly(optimum$lsp.full, 2)
    errors <- c(trial$REML1 - model$REML1, (trial$REML - model$REML) / (1 + abs(model$REML)))
    if (!isTRUE(all(abs(errors) <= max_score_error))) {
      return(namespace$newton(L = L, ...))
    }
    L <- L %||% diag(length(optimum$lsp))
    model$dVkk <- NULL
    optimum[c("object", "score", "grad", "hess")] <- list(
      model, model$REML, t(L) %*% model$REML1, t(L) %*% model$REML2 %*% L
    )
    optimum
  }
  # nolint end
}

# Returns the least squares problem of `setup` in a basis where penalty j is the diagonal matrix of
# `penalties[, j]`, or NULL if there is no such basis. The change of basis preserves the score.
diagonalize_penalties <- function(setup) {
  if (!is.null(setup[["H"]]) || length(setup$S) == 0) {
    return(NULL)
  }
  design <- sqrt(setup$w) * setup$X
  penalties <- matrix(0, ncol(design), length(setup$S))
  last_column <- 0
  for (members in split(seq_along(setup$S), setup$off)) {
    sizes <- vapply(setup$S[members], ncol, 0)
    columns <- setup$off[members[1]] - 1 + seq_len(sizes[1])
    is_separate <- columns[1] > last_column && all(sizes == sizes[1])
    block <- if (is_separate) diagonalize_block(setup$S[members], setup$rank[members])
    if (is.null(block)) {
      return(NULL)
    }
    design[, columns] <- design[, columns, drop = FALSE] %*% block$transform
    penalties[columns[seq_len(nrow(block$diagonals))], members] <- block$diagonals
    last_column <- max(columns)
  }
  is_penalized <- rowSums(penalties) > 0
  if (sum(!is_penalized) != setup$Mp) {
    return(NULL)
  }
  list(
    design = design, response = sqrt(setup$w) * setup$y, gram = crossprod(design),
    penalties = penalties, is_penalized = is_penalized, row_count = setup$n.true,
    mean_log_weight = mean(log(setup$w))
  )
}

# Diagonalizes the `penalties` of one term, whose ranks are `ranks`. One or two always have a common
# basis. Returns its `transform`, with the null space last, and the `diagonals` without it, or NULL.
diagonalize_block <- function(penalties, ranks) {
  norms <- vapply(penalties, norm, 0, "F")
  normalized <- Map(`/`, penalties, norms)
  total <- eigen(Reduce(`+`, normalized), symmetric = TRUE)
  # The threshold of mgcv's totalPenaltySpace().
  in_range <- total$values > total$values[1] * .Machine$double.eps^0.66
  size <- sum(in_range)
  if (length(penalties) == 1) {
    return(list(transform = total$vectors, diagonals = cbind(norms * total$values[in_range])))
  }
  basis <- total$vectors[, in_range, drop = FALSE] %*% diag(total$values[in_range]^-0.5, size)
  project <- function(penalty) crossprod(basis, penalty %*% basis)
  # Distinct weights separate the eigenspaces of the penalties.
  combination <- Reduce(`+`, Map(`*`, normalized, sqrt(seq_along(normalized))))
  basis <- basis %*% eigen(project(combination), symmetric = TRUE)$vectors
  diagonals <- matrix(0, size, length(penalties))
  for (j in seq_along(penalties)) {
    projected <- project(normalized[[j]])
    if (any(abs(projected[upper.tri(projected)]) > max_off_diagonal)) {
      return(NULL)
    }
    # A large smoothing parameter would amplify the rounding error of a zero eigenvalue.
    nonzero <- utils::head(order(diag(projected), decreasing = TRUE), ranks[j])
    diagonals[nonzero, j] <- norms[j] * pmax(diag(projected)[nonzero], 0)
  }
  list(transform = cbind(basis, total$vectors[, !in_range]), diagonals = diagonals)
}

# The fields of gam.fit3() that newton() reads, or NULL if the normal equations are ill-conditioned.
# `parameters` are the log smoothing parameters, and then the log scale unless `scale` is positive.
compute_gaussian_score <- function(problem, parameters, gamma, scale, method) {
  indices <- seq_len(ncol(problem$penalties))
  if (scale <= 0) scale <- exp(parameters[length(parameters)])
  penalties <- problem$penalties * rep(exp(parameters[indices]), each = nrow(problem$penalties))
  total <- rowSums(penalties)
  hessian <- problem$gram + diag(total, length(total))
  factors <- factorize_gram(hessian, max_score_inflation)
  if (is.null(factors)) {
    return(NULL)
  }
  inverse <- factors$inverse
  coefficients <- 0
  residuals <- problem$response
  # The second pass is iterative refinement, which a response with a large mean needs.
  for (pass in 1:2) {
    step <- inverse %*% (crossprod(problem$design, residuals) - total * coefficients)
    coefficients <- coefficients + drop(step)
    residuals <- problem$response - problem$design %*% coefficients
  }
  deviance <- sum(residuals^2)
  residual_df <- problem$row_count - sum(1 - total * diag(inverse))

  # The penalized deviance over 2 * gamma * scale, and its derivatives.
  weight <- 1 / (2 * gamma * scale)
  slopes <- penalties * coefficients
  loss <- weight * (deviance + sum(total * coefficients^2))
  loss_gradient <- weight * colSums(slopes * coefficients)
  loss_hessian <- -2 * weight * crossprod(slopes, inverse %*% slopes)

  # Half of log|hessian| - log|penalty|. ML integrates over the penalized coefficients only.
  penalized <- problem$is_penalized
  null_dimension <- if (method == "REML") sum(!penalized) else 0
  if (method == "ML") {
    factors <- factorize_gram(hessian[penalized, penalized, drop = FALSE], Inf)
    inverse <- factors$inverse
  } else {
    inverse <- inverse[penalized, penalized, drop = FALSE]
  }
  penalties <- penalties[penalized, , drop = FALSE]
  fractions <- penalties / total[penalized]
  log_ratio <- sum(log(diag(factors$root))) - sum(log(total[penalized])) / 2
  ratio_gradient <- colSums(penalties * diag(inverse) - fractions) / 2
  ratio_hessian <- (crossprod(fractions) - crossprod(penalties, inverse^2 %*% penalties)) / 2

  half_count <- problem$row_count / (2 * gamma)
  constant <- half_count * (log(2 * pi * scale) - problem$mean_log_weight) -
    null_dimension / 2 * log(2 * pi * scale / gamma)
  gradient <- loss_gradient + ratio_gradient
  curvature <- diag(gradient, length(gradient)) + loss_hessian + ratio_hessian
  if (length(parameters) > length(indices)) {
    gradient <- c(gradient, half_count - loss - null_dimension / 2)
    curvature <- rbind(cbind(curvature, -loss_gradient), c(-loss_gradient, loss))
  }
  list(
    REML = loss + log_ratio + constant, REML1 = gradient, REML2 = unname(curvature),
    scale.est = deviance / residual_df
  )
}
