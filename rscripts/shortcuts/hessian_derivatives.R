# Cheaper derivatives of the Hessian by the smoothing parameters, in the families with several
# linear predictors. mgcv's gamlss.gH() passes over the design once for each pair of smoothing
# parameters and each pair of predictors. Summing over the predictors first gives the same traces.

# The function `ll` of the general family of `setup`, with those derivatives if it has them.
get_fast_likelihood <- function(setup) {
  original <- setup$family$ll
  # With shared coefficients, the blocks of the design overlap.
  is_supported <- "gamlss.gH" %in% all.names(body(original)) &&
    !anyDuplicated(unlist(attr(setup$X, "lpi")))
  if (!is_supported) {
    return(original)
  }
  override_symbols(original, list(gamlss.gH = differentiate_hessian))
}

# As gamlss.gH(). `jj` has the columns of each predictor; `l3` and `l4` have the derivatives of each
# row's log likelihood, and `d1b` and `d2b` those of the coefficients.
# nolint next: object_name_linter.
differentiate_hessian <- function(X, jj, ..., l3, i3, l4, i4, d1b, d2b, deriv, fh, D) {
  call_mgcv <- function(deriv) {
    mgcv:::gamlss.gH(X, jj, ..., l3 = l3, i3 = i3, d1b = d1b, deriv = deriv, fh = fh)
  }
  if (deriv < 2) {
    return(call_mgcv(deriv))
  }
  blocks <- lapply(jj, function(columns) X[, columns, drop = FALSE])
  predictor_slopes <- Map(function(x, columns) x %*% d1b[columns, , drop = FALSE], blocks, jj)
  third <- create_derivative_lookup(l3, i3)
  result <- call_mgcv(0)
  result$d1H <- compute_hessian_slopes(blocks, jj, third, predictor_slopes)
  if (deriv > 2) {
    result$trHid2H <- compute_hessian_traces(
      blocks, jj, invert_scaled_hessian(fh, D), third, create_derivative_lookup(l4, i4),
      predictor_slopes, d2b
    )
  }
  result
}

# Returns a function of predictor indices, which gives that column of the packed `derivatives`.
create_derivative_lookup <- function(derivatives, index) {
  remap <- attr(derivatives, "remap")
  function(...) {
    column <- if (is.array(index)) index[...] else index(...)
    if (!is.null(remap)) column <- remap[column]
    if (column > 0) derivatives[, column] else numeric(nrow(derivatives))
  }
}

sum_over <- function(indices, compute_term) Reduce(`+`, lapply(indices, compute_term))

# The derivative of the Hessian by each log smoothing parameter.
compute_hessian_slopes <- function(blocks, jj, third, predictor_slopes) {
  size <- max(unlist(jj))
  slopes <- rep(list(matrix(0, size, size)), ncol(predictor_slopes[[1]]))
  for (i in seq_along(jj)) {
    for (j in i:length(jj)) {
      weights <- sum_over(seq_along(jj), function(q) third(i, j, q) * predictor_slopes[[q]])
      for (k in seq_along(slopes)) {
        product <- crossprod(blocks[[i]], weights[, k] * blocks[[j]])
        slopes[[k]][jj[[j]], jj[[i]]] <- t(product)
        slopes[[k]][jj[[i]], jj[[j]]] <- product
      }
    }
  }
  slopes
}

# `factors` is the pivoted Cholesky root or the eigendecomposition of the Hessian after `scaling`.
invert_scaled_hessian <- function(factors, scaling) {
  inverse <- if (is.list(factors)) {
    factors$vectors %*% (ifelse(factors$values > 0, 1 / factors$values, 0) * t(factors$vectors))
  } else {
    unpivoted <- order(attr(factors, "pivot"))
    chol2inv(factors)[unpivoted, unpivoted]
  }
  inverse * tcrossprod(scaling)
}

# The trace of `inverse` times each second derivative of the Hessian, in the column order of `d2b`.
compute_hessian_traces <- function(blocks, jj, inverse, third, fourth, predictor_slopes, d2b) {
  predictors <- seq_along(jj)
  pairs <- which(upper.tri(diag(length(jj)), diag = TRUE), arr.ind = TRUE)
  # Each row's covariance of two predictors, doubled where the pair stands for both orders.
  covariances <- Map(function(i, j) {
    rowSums((blocks[[i]] %*% inverse[jj[[i]], jj[[j]], drop = FALSE]) * blocks[[j]]) * (1 + (i < j))
  }, pairs[, 1], pairs[, 2])
  contract <- function(lookup, ...) {
    sum_over(seq_along(covariances), function(k) {
      covariances[[k]] * lookup(pairs[k, 1], pairs[k, 2], ...)
    })
  }
  linear <- sum_over(predictors, function(q) {
    crossprod(contract(third, q), blocks[[q]]) %*% d2b[jj[[q]], , drop = FALSE]
  })
  quadratic <- sum_over(predictors, function(q) {
    weighted <- sum_over(predictors, function(s) contract(fourth, q, s) * predictor_slopes[[s]])
    crossprod(predictor_slopes[[q]], weighted)
  })
  c(linear) + quadratic[lower.tri(quadratic, diag = TRUE)]
}
