# A square matrix with the inner products of a tall one, at a fraction of the cost of qr().

# A Cholesky factor of the Gram matrix loses about log10 of the largest variance inflation factor in
# digits. Up to this factor, ten digits remain, and a second pass is unnecessary.
max_single_pass_inflation <- 1e5
# Relative to the diagonal of a Gram matrix, this exceeds its rounding error at any size in memory.
gram_shift <- 1e-10
# Sums of squares within this many orders of magnitude of 1 neither overflow nor underflow here.
max_gram_exponent <- 250

# Returns a square root of crossprod(x), or NULL if `x` has non-finite or extreme values.
compute_gram_root <- function(x) {
  gram <- unname(crossprod(x))
  squares <- diag(gram)
  if (!isTRUE(all(squares == 0 | abs(log10(squares)) < max_gram_exponent))) {
    return(NULL)
  }
  factors <- factorize_gram(gram, max_single_pass_inflation)
  if (!is.null(factors)) {
    return(factors$root)
  }
  # Two passes of Cholesky QR have the accuracy of qr(), and the shift admits dependent columns.
  first <- chol(gram + diag(ifelse(squares > 0, gram_shift * squares, 1), ncol(x)))
  second <- mgcv::mroot(tcrossprod(backsolve(first, t(x), transpose = TRUE)))
  rbind(crossprod(second, first), matrix(0, ncol(x) - ncol(second), ncol(x)))
}

# Returns the Cholesky `root` and the `inverse` of `gram`, or NULL if it is singular or has a
# variance inflation factor above `max_inflation`.
factorize_gram <- function(gram, max_inflation) {
  root <- tryCatch(chol.default(gram), error = function(condition) NULL)
  inverse <- if (!is.null(root)) chol2inv(root)
  if (!is.null(root) && isTRUE(max(diag(inverse) * diag(gram)) <= max_inflation)) {
    list(root = root, inverse = inverse)
  }
}
