# Exact, faster construction and evaluation of mgcv's thin plate basis of one column.

# mgcv's default: it samples this many knots from a column with more distinct values.
max_knots <- 2000
# For fewer knots, mgcv's dense kernel matrix is as fast as the running sums of lanczos.R.
min_lanczos_knots <- 800
# The arguments of s() that leave its basis a cubic thin plate spline on mgcv's default knots.
piecewise_options <- c("k", "bs", "by", "fx", "sp", "id", "pc")
# For fewer rows, the cumulative sums of a piecewise basis cost more than they save.
min_piecewise_rows <- 300
# The largest rounding error of a basis, whose columns have a mean square of 1, at which the
# piecewise evaluation and mgcv's are interchangeable. Skewed real columns stay below 1e-8.
max_basis_error <- 1e-7

# The bases "piecewise" and "piecewise_ts" equal "tp" and "ts". s(x, bs = "cached", xt = search) is
# s(x) with its basis cached in the environment `search`. A stored model can contain the class
# "piecewise.smooth".
register_thin_plate_methods <- function() {
  methods <- list(
    cached.smooth.spec = construct_cached_smooth,
    piecewise.smooth.spec = construct_piecewise_smooth,
    piecewise_ts.smooth.spec = construct_shrinkage_smooth
  )
  for (class in names(methods)) {
    registerS3method("smooth.construct", class, methods[[class]], asNamespace("mgcv"))
  }
  registerS3method(
    "Predict.matrix", "piecewise.smooth", predict_piecewise_basis, asNamespace("mgcv")
  )
}

# Replaces the basis of each thin plate s() of one column in `node`, a formula or a list of them.
use_piecewise_splines <- function(node) {
  if (is.list(node)) {
    return(lapply(node, use_piecewise_splines))
  }
  if (!is.call(node)) {
    return(node)
  }
  if (!identical(node[[1]], quote(s))) {
    # Assigning to [[i]] would delete an argument that is NULL.
    for (i in seq_along(node)[-1]) node[i] <- list(use_piecewise_splines(node[[i]]))
  } else if (sum(!names(node) %in% piecewise_options) == 2 || length(node) == 2) {
    if (identical(node[["bs"]] %||% "tp", "tp")) node$bs <- "piecewise"
    if (identical(node[["bs"]], "ts")) node$bs <- "piecewise_ts"
  }
  node
}

construct_piecewise_smooth <- function(object, data, knots) {
  class(object) <- "tp.smooth.spec"
  if (is.null(knots[[object$term]])) {
    construct_thin_plate(object, data[[object$term]])
  } else {
    mgcv::smooth.construct(object, data, knots)
  }
}

# As in mgcv, the eigenvalues of the penalty's null space become a tenth of the smallest other one.
construct_shrinkage_smooth <- function(object, data, knots) {
  class(object) <- "ts.smooth.spec"
  is_eligible <- is.null(knots[[object$term]]) && !object$fixed
  smooth <- if (is_eligible) construct_cubic_thin_plate(object, data[[object$term]])
  if (is.null(smooth)) {
    return(mgcv::smooth.construct(object, data, knots))
  }
  penalty <- eigen(smooth$S[[1]], symmetric = TRUE)
  values <- replace(penalty$values, smooth$rank + 1:2, penalty$values[smooth$rank] / 10)
  smooth$S[[1]] <- penalty$vectors %*% (values * t(penalty$vectors))
  smooth[c("rank", "null.space.dim")] <- list(smooth$df, 0)
  structure(smooth, class = "ts.smooth", shrink = 0.1)
}

construct_cached_smooth <- function(object, data, knots) {
  search <- object$xt
  key <- paste(object$term, object$bs.dim)
  if (is.null(search$bases[[key]])) {
    object["xt"] <- list(NULL)
    column <- setNames(list(eval(str2lang(object$term), search$data, baseenv())), object$term)
    search$bases[[key]] <- construct_piecewise_smooth(object, column, NULL)
  }
  search$bases[[key]]
}

# Returns the result of smooth.construct() for the default thin plate `spec` of the column `x`.
construct_thin_plate <- function(spec, x) {
  construct_cubic_thin_plate(spec, x) %||%
    mgcv::smooth.construct(spec, setNames(list(x), spec$term), NULL)
}

# Follows tprs_setup() in mgcv. Returns NULL where mgcv is faster, or more precise.
construct_cubic_thin_plate <- function(spec, x) {
  k <- if (spec$bs.dim < 0) 10 else spec$bs.dim
  if (!is.numeric(x) || !all(is.finite(x)) || k < 3) {
    return(NULL)
  }
  shift <- mean(x)
  x <- as.vector(x) - shift
  knots <- sort.int(unique(x), method = "radix")
  is_sampled <- length(knots) > max_knots
  if (is_sampled) knots <- knots[sort.int(with_seed(1, sample.int(length(knots), max_knots)))]
  # Beyond this magnitude, the sixth powers in a norm approach overflow or underflow.
  if (length(knots) < max(min_lanczos_knots, 2 * k) || abs(log10(diff(range(knots)))) > 30) {
    return(NULL)
  }
  basis <- compute_knot_basis(knots, k) %||% if (is_sampled) compute_dense_knot_basis(knots, k)
  if (is.null(basis)) {
    return(NULL)
  }
  design <- if (is_sampled) evaluate_thin_plate(basis, x) else basis$X[match(x, knots), ]
  # mgcv scales each column to a mean square of 1 over the rows.
  scaling <- diag(1 / sqrt(diag(crossprod(design)) / length(x)))
  penalty <- scaling %*% basis$S %*% scaling
  fields <- list(
    bs.dim = k, p.order = 0, drop.null = 0, X = design %*% scaling,
    S = if (spec$fixed) list() else list((penalty + t(penalty)) / 2), UZ = basis$UZ %*% scaling,
    Xu = matrix(knots), df = k, shift = array(shift), rank = k - 2, null.space.dim = 2
  )
  smooth <- structure(replace(spec, names(fields), fields), class = "tprs.smooth")
  if (!is_sampled || is_well_conditioned(smooth)) smooth
}

# Returns the fields `X`, `S`, `UZ` and `Xu` of a smooth of `knots`, before its columns are scaled.
# Returns NULL if rounding determines a sign, which only mgcv's own operations then reproduce.
compute_knot_basis <- function(knots, k) {
  # mgcv takes the sign of a reflection from the sum of the last eigenvector. For symmetric knots,
  # such as a grid, that sum is a rounding error.
  asymmetry <- diff(range(knots + rev(knots))) / diff(range(knots))
  kernel <- if (asymmetry > max_eigenvector_error) decompose_kernel(knots, k)
  if (is.null(kernel) || abs(sum(kernel$vectors[, k])) < max_eigenvector_error) {
    return(NULL)
  }
  line <- unname(cbind(1, knots))
  null_space <- compute_null_space(crossprod(line, kernel$vectors))
  padded <- cbind(null_space, 0, 0)
  list(
    X = cbind(kernel$vectors %*% (kernel$values * null_space), line),
    S = crossprod(padded, kernel$values * padded),
    UZ = rbind(kernel$vectors %*% padded, diag(k)[k - 1:0, ]),
    Xu = knots
  )
}

# The null space of the rows of `constraints`, from the Householder reflections of QT() in mgcv.
compute_null_space <- function(constraints) {
  size <- ncol(constraints)
  rotation <- diag(size)
  for (row in seq_len(nrow(constraints))) {
    pivot <- size + 1 - row
    normal <- drop(constraints[row, ] %*% rotation) * (seq_len(size) <= pivot)
    normal[pivot] <- normal[pivot] + sqrt(sum(normal^2)) * if (normal[pivot] < 0) -1 else 1
    rotation <- rotation - tcrossprod(rotation %*% normal, normal) * 2 / sum(normal^2)
  }
  rotation[, seq_len(size - nrow(constraints)), drop = FALSE]
}

# As compute_knot_basis() without `X`, by mgcv's compiled code. smooth.construct() would shift the
# knots again, and evaluate at least as many rows as there are knots.
compute_dense_knot_basis <- function(knots, k) {
  size <- length(knots)
  rows <- knots[round(seq(1, size, length.out = k))]
  basis <- .C(
    mgcv:::C_construct_tprs, rows, 1L, length(rows), knots, size, 0L, as.integer(k),
    X = matrix(0, k, k), S = matrix(0, k, k), UZ = matrix(0, size + 2, k), Xu = knots, 0L,
    numeric(k)
  )
  basis[c("S", "UZ", "Xu")]
}

# Whether the cancellation in the sums of evaluate_thin_plate() stays below `max_basis_error`.
is_well_conditioned <- function(smooth) {
  weight_sums <- colSums(abs(smooth$UZ[seq_along(smooth$Xu), , drop = FALSE])) / 12
  isTRUE(.Machine$double.eps * max(weight_sums) * diff(range(smooth$Xu))^3 <= max_basis_error)
}

# In one dimension the basis is sum(weight * |x - knot|^3) / 12 plus a line. That is a cubic between
# knots, whose coefficients are cumulative sums. convert_power_curve() gives the table of any order,
# and stays exact for an ill-conditioned basis, but takes two to three times as long in each fit.
evaluate_thin_plate <- function(smooth, x) {
  knot_order <- order(smooth$Xu)
  knots <- smooth$Xu[knot_order]
  interval <- findInterval(x, knots) + 1L
  # The leading zero is the sum over no knots.
  factors <- c(0, -knots)
  outside <- c(1, length(factors))
  evaluate_column <- function(column) {
    line <- smooth$UZ[length(knots) + 1:2, column]
    terms <- c(0, smooth$UZ[knot_order, column]) / 6
    values <- 0
    for (power in if (any(terms != 0)) 0:3) {
      sums <- cumsum(terms)
      coefficients <- (sums - sums[length(sums)] / 2) * choose(3, power)
      # Outside the knots the basis is linear. These sums are rounding errors, which x^3 amplifies.
      if (power < 2) coefficients[outside] <- 0
      values <- coefficients[interval] + values * x
      terms <- terms * factors
    }
    values + (line[1] + line[2] * x)
  }
  design <- vapply(seq_len(ncol(smooth$UZ)), evaluate_column, numeric(length(x)))
  dim(design) <- c(length(x), ncol(smooth$UZ))
  design
}

# mgcv computes each row's distance to up to `max_knots` knots. For a cubic thin plate `smooth` of
# one column, evaluate_thin_plate() gives the same basis from one lookup for each row.
# The condition is the allow-list.
use_piecewise_basis <- function(smooth) {
  if (is_cubic_thin_plate(smooth) && is_well_conditioned(smooth)) {
    class(smooth) <- c("piecewise.smooth", class(smooth))
  }
  smooth
}

is_cubic_thin_plate <- function(smooth) {
  class(smooth)[1] %in% c("tprs.smooth", "ts.smooth") && smooth$dim == 1 &&
    smooth$p.order[1] %in% c(0, 2) && !isTRUE(smooth$drop.null > 0)
}

predict_piecewise_basis <- function(object, data) {
  x <- as.vector(data[[object$term]]) - as.vector(object$shift)
  # mgcv's evaluation loses its precision far outside the knots.
  is_near <- isTRUE(all(abs(x) <= diff(range(object$Xu))))
  if (length(x) < min_piecewise_rows && is_near) NextMethod() else evaluate_thin_plate(object, x)
}
