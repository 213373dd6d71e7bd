# Cheaper iterations of mgcv's penalized IRLS. In each iteration, mgcv's C routine pls_fit1 computes
# a pivoted QR decomposition of the weighted design. Here it gets an equivalent square problem from
# one cross product, so that mgcv takes the same steps to the same fit.

# With fewer rows for each coefficient, or a smaller n * p^2, the square problem saves no time.
min_irls_aspect_ratio <- 5
min_irls_size <- 1e6
# A cross product squares the condition number, so this keeps half of double precision.
min_root_rcond <- 1e-4
# mgcv drops coefficients at a reciprocal condition number of 2e-14, and rounding decides which. A
# problem that is rank deficient at this larger tolerance therefore gets the plain fit.
irls_rank_tolerance <- 1e-10

# The functions of mgcv from gam() down to the two that call pls_fit1.
optimizer_functions <- c("gam", "estimate.gam", "gam.outer", "newton", "bfgs", "efsudr")
irls_functions <- c("gam.fit3", "gam.fit4")

# As mgcv::gam(G = G, ...).
run_gam <- function(G, ...) call_with_square_steps("gam", G, ...) # nolint: object_name_linter.

# Calls mgcv's function `name`, which is one of `optimizer_functions`, with `setup` as its `G`.
call_with_square_steps <- function(name, setup, ...) {
  call_in <- function(scope) scope[[name]](G = setup, ...)
  size <- dim(setup$X)
  is_tall <- size[1] >= min_irls_aspect_ratio * size[2] && size[1] * size[2]^2 >= min_irls_size
  if (!is_tall) {
    return(call_in(asNamespace("mgcv")))
  }
  # Only the fit gets the faster functions: a stored model must have mgcv's own.
  call_with_replacement <- function(scope, field, replacement) {
    faster <- setup
    faster$family[[field]] <- replacement
    model <- scope[[name]](G = faster, ...)
    model$family[[field]] <- setup$family[[field]]
    model
  }
  if (inherits(setup$family, "general.family")) {
    likelihood <- get_fast_likelihood(setup)
    return(with_interpreter_settings(call_with_replacement(asNamespace("mgcv"), "ll", likelihood)))
  }
  theta <- if (!is.null(setup$family$putTheta)) setup$family$getTheta()
  # Under separation, at a boundary or with a rank deficiency, mgcv's result depends on its rounding
  # errors. Only the plain fit reproduces those.
  tryCatch(
    with_interpreter_settings(call_with_replacement(
      override_irls_step(create_irls_solver(setup$X)), "Dd", get_fast_derivatives(setup$family)
    )),
    inexact_step = function(condition) {
      if (!is.null(theta)) setup$family$putTheta(theta)
      call_in(asNamespace("mgcv"))
    }
  )
}

with_interpreter_settings <- function(code) {
  # An application that started R can have the JIT compiler on, which would compile each copy.
  jit_level <- compiler::enableJIT(0)
  on.exit(compiler::enableJIT(jit_level))
  # By default R scans both factors of a product for NaN, which takes longer than X %*% beta itself.
  saved_options <- options(matprod = "blas")
  on.exit(options(saved_options), add = TRUE)
  code
}

# Returns an environment with mgcv's fitting functions, in which `solver` replaces pls_fit1.
override_irls_step <- function(solver) {
  call_routine <- function(routine, ...) {
    if (routine$name == "pls_fit1") solver(..., transform = parent.frame()$T) else .C(routine, ...)
  }
  scope <- override_mgcv(optimizer_functions, list(.C = call_routine))
  # `environment<-` discards the bytecode, which would call base R's .C() without a lookup.
  for (name in irls_functions) scope[[name]] <- `environment<-`(asNamespace("mgcv")[[name]], scope)
  scope
}

# Returns a function of the arguments of pls_fit1, whose `X` is `design %*% transform`. It returns
# the coefficients and penalty as pls_fit1 does, or signals `inexact_step`.
create_irls_solver <- function(design) {
  factors <- NULL
  function(..., transform) {
    # Evaluating `X` would copy the design.
    arguments <- list_arguments_except("X", ...)
    # mgcv omits the rows whose weights are zero or not finite.
    require_exact_step(arguments$n == nrow(design))
    factors <<- factors %||% factorize_design(design)
    root <- compute_weighted_root(factors$basis, arguments$w)
    size <- ncol(design)
    response <- backsolve(root, crossprod(factors$basis, arguments$wy), transpose = TRUE)
    arguments[c("y", "X", "w", "wy", "n", "eta", "rank.tol")] <- list(
      response, root %*% factors$coordinates %*% transform, rep(1, size), response, size,
      numeric(size), irls_rank_tolerance
    )
    solution <- do.call(.C, c(list(asNamespace("mgcv")$C_pls_fit1), arguments))
    # `y` returns the coefficients, with zeros for those that were dropped.
    require_exact_step(all(solution$y != 0))
    solution
  }
}

# The condition is not an error, which mgcv's own try() would catch.
require_exact_step <- function(is_exact) {
  if (!isTRUE(is_exact)) {
    condition <- simpleCondition("The square problem can differ from the problem on the rows.")
    stop(`class<-`(condition, c("inexact_step", "condition")))
  }
}

# As list(...), with NULL for the argument `excluded`, which is not evaluated.
list_arguments_except <- function(excluded, ...) {
  names <- ...names()
  setNames(lapply(seq_along(names), function(i) if (names[i] != excluded) ...elt(i)), names)
}

# Returns an orthonormal `basis` and the `coordinates` of `design` in it. The condition number of a
# weighted cross product of that basis depends only on the weights, even if `design` is singular.
factorize_design <- function(design) {
  decomposition <- qr(design, LAPACK = TRUE)
  list(
    basis = qr.Q(decomposition),
    coordinates = qr.R(decomposition)[, order(decomposition$pivot), drop = FALSE]
  )
}

# The Cholesky factor of t(basis) %*% diag(weights) %*% basis. Signals `inexact_step` if that is
# indefinite or ill-conditioned. Newton's method can give negative `weights`.
compute_weighted_root <- function(basis, weights) {
  scaled <- sqrt(abs(weights)) * basis
  gram <- crossprod(scaled) - 2 * crossprod(scaled[which(weights < 0), , drop = FALSE])
  root <- tryCatch(chol(gram), error = function(condition) NULL)
  require_exact_step(!is.null(root) && rcond(root, triangular = TRUE) >= min_root_rcond)
  root
}
