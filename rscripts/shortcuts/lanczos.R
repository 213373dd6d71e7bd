# mgcv's truncated eigendecomposition of the kernel matrix |x - x'|^3 / 12 of sorted knots, in time
# linear in their number. The eigenvectors have mgcv's signs, on which the coefficients depend.

# The stopping tolerance of tprs_setup() in mgcv, relative to the largest eigenvalue.
lanczos_tolerance <- .Machine$double.eps^0.7
# A sign that rounding flips with probability p goes undetected with probability p * (1 - p)^48,
# which is below 1%. Most signs have p = 0.
sign_trial_count <- 48
# The largest difference between unit eigenvectors that those trials may show. A basis then differs
# from mgcv's by less than `max_basis_error`.
max_eigenvector_error <- 1e-8

# mgcv's initial vector: one period of its linear congruential generator.
lanczos_start <- Reduce(
  function(state, index) (state * 106 + 1283) %% 6075, 1:6075, 1,
  accumulate = TRUE
)[-1] / 6075 - 0.5

# The iteration of Rlanczos() in mgcv. Returns the `k` eigenvalues of largest magnitude as `values`,
# in descending order, and `vectors`; or NULL if they are sensitive to rounding.
decompose_kernel <- function(knots, k) {
  size <- length(knots)
  check_interval <- min(max(k %/% 2, 10), max(size %/% 10, 1))
  multiply_kernel <- make_kernel_product(knots)
  current <- lanczos_start[seq_len(size)]
  current <- current / sqrt(sum(current^2))
  basis <- matrix(0, size, 1)
  diagonal <- norms <- numeric()
  for (step in seq_len(size)) {
    if (step > ncol(basis)) basis <- cbind(basis, matrix(0, size, check_interval))
    basis[, step] <- current
    product <- multiply_kernel(current)
    projections <- crossprod(basis, product)
    diagonal[step] <- projections[step]
    product <- product - basis %*% projections
    product <- drop(product - basis %*% crossprod(basis, product))
    norms[step] <- sqrt(sum(product^2))
    if (!isTRUE(norms[step] > 0 && is.finite(norms[step]))) {
      return(NULL)
    }
    current <- product / norms[step]
    if (step > k && (step - 1) %% check_interval == 0) {
      ritz <- decompose_tridiagonal(diagonal, norms[-step])
      kept <- sort.int(order(-abs(ritz$values))[seq_len(k)])
      # mgcv tests the residuals of the leading pairs, also in place of those of negative values.
      tested <- seq_len(max(sum(ritz$values[kept] > 0), sum(ritz$values[kept] < 0)))
      residual <- norms[step] * max(abs(ritz$vectors[step, tested])) / max(abs(ritz$values))
      # At the tolerance, rounding determines whether mgcv stops.
      if (abs(residual / lanczos_tolerance - 1) < 0.01) {
        return(NULL)
      }
      if (residual < lanczos_tolerance) {
        is_stable <- has_stable_eigenvectors(diagonal, norms[-step], ritz, kept)
        return(if (is_stable) {
          list(values = ritz$values[kept], vectors = basis %*% ritz$vectors[, kept])
        })
      }
    }
  }
  NULL
}

# Returns the function that multiplies a vector by the kernel matrix. It expands the cube, so that
# the sum over the knots on either side of each knot is a cumulative sum.
make_kernel_product <- function(knots) {
  squares <- knots * knots
  cubes <- squares * knots
  sum_signed <- function(terms) {
    sums <- cumsum(terms)
    sums - sums[length(sums)] / 2
  }
  function(v) {
    (cubes * sum_signed(v) - sum_signed(cubes * v)) / 6 +
      (knots * sum_signed(squares * v) - squares * sum_signed(knots * v)) / 2
  }
}

decompose_tridiagonal <- function(diagonal, subdiagonal) {
  size <- length(diagonal)
  .C(
    mgcv:::C_mgcv_trisymeig,
    values = diagonal, subdiagonal, vectors = matrix(0, size, size), size, 1L, 1L
  )
}

# An eigenvector's sign depends on the number of QL sweeps in LAPACK, which rounding can change.
# Returns whether the vectors `kept` of `ritz` are unchanged by perturbations of that magnitude.
has_stable_eigenvectors <- function(diagonal, subdiagonal, ritz, kept) {
  size <- length(diagonal)
  expected <- ritz$vectors[, kept]
  noise <- rep_len(lanczos_start, 2 * size * sign_trial_count)
  noise <- matrix(noise * 2 * .Machine$double.eps * max(abs(ritz$values)), size)
  for (trial in seq_len(sign_trial_count)) {
    perturbed <- decompose_tridiagonal(
      diagonal + noise[, 2 * trial], subdiagonal + noise[-size, 2 * trial - 1]
    )
    if (max(abs(perturbed$vectors[, kept] - expected)) > max_eigenvector_error) {
      return(FALSE)
    }
  }
  TRUE
}
