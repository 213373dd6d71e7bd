# Thin plate, Duchon, Gaussian process and spherical bases in one representation.
#
# A radial basis has a `kernel` of the distance to each row of `knots`, with `weights`, plus the
# monomials with the exponents in the rows of `powers`, with `polynomial_weights`. Both matrices of
# weights have a column for each basis function. `shift` is subtracted from the variables first.
# On the sphere, the monomials are in the three Cartesian coordinates.

radial_classes <- c("tprs.smooth", "ts.smooth", "duchon.spline", "gp.smooth", "sos.smooth")
# Kernels are evaluated in chunks of this many distances, which fit in the processor's cache.
max_kernel_cells <- 5e4

convert_radial_basis <- function(smooth) {
  if (!is.null(smooth[["radial"]])) {
    return(smooth$radial)
  }
  if (inherits(smooth, c("tprs.smooth", "ts.smooth"))) {
    return(convert_thin_plate_basis(smooth))
  }
  dimension <- length(smooth$term)
  order <- smooth$p.order
  basis <- list(knots = matrix(smooth$knt, ncol = dimension), shift = c(smooth[["shift"]]))
  weights <- smooth$UZ
  if (inherits(smooth, "duchon.spline")) {
    exponent <- 2 * order[1] + 2 * order[2] - dimension
    basis$kernel <- list(name = "power", exponent = exponent)
    basis$powers <- list_monomial_powers(order[1], dimension)
    weights <- weights * (-1)^(exponent %/% 2 + 1)
  } else if (inherits(smooth, "gp.smooth")) {
    definition <- smooth$gp.defn
    basis$kernel <- list(
      name = "correlation", order = abs(definition[1]), scale = definition[2],
      exponent = definition[3]
    )
    basis$powers <- rbind(numeric(dimension), if (definition[1] > 0) diag(dimension))
  } else {
    basis$kernel <- list(name = "sphere", order = order)
    basis$shift <- c(0, 0)
    basis$powers <- rbind(numeric(3), if (order == -1) diag(3))
  }
  columns <- diag(smooth[["xc.scale"]] %||% 1, ncol(weights) + nrow(basis$powers))
  is_radial <- seq_len(nrow(columns)) <= ncol(weights)
  basis$weights <- weights %*% columns[is_radial, , drop = FALSE]
  basis$polynomial_weights <- columns[!is_radial, , drop = FALSE]
  basis
}

convert_thin_plate_basis <- function(smooth) {
  dimension <- length(smooth$term)
  order <- smooth$p.order[1]
  # mgcv's default is the least order that gives a continuous first derivative.
  if (2 * order <= dimension) order <- (dimension + 1) %/% 2 + 1
  half <- dimension / 2
  constant <- if (dimension %% 2 == 0) {
    (-1)^(order + 1 + half) / 2^(2 * order - 1) / factorial(order - half)
  } else {
    gamma(half - order) / 4^order
  }
  knots <- matrix(smooth$Xu, ncol = dimension)
  weights <- smooth$UZ
  if (isTRUE(smooth$drop.null > 0)) {
    weights <- weights[, seq_len(smooth$bs.dim), drop = FALSE]
    weights[nrow(knots) + 1, ] <- weights[nrow(knots) + 1, ] - smooth$cmX
  }
  rows <- seq_len(nrow(knots))
  list(
    knots = knots, shift = c(smooth$shift),
    kernel = list(name = "power", exponent = 2 * order - dimension),
    powers = list_monomial_powers(order, dimension),
    weights = weights[rows, , drop = FALSE] * (constant / pi^half / factorial(order - 1)),
    polynomial_weights = weights[-rows, , drop = FALSE]
  )
}

list_monomial_powers <- function(order, dimension) {
  get("poly.pow", asNamespace("mgcv"))(order, dimension) + 0
}

# `points` is a matrix with a column for each variable, from which `basis$shift` is subtracted.
evaluate_radial <- function(basis, points) {
  rows <- seq_len(nrow(points))
  chunks <- split(rows, as.integer(rows * (nrow(basis$knots) / max_kernel_cells)))
  sums <- lapply(chunks, function(rows) {
    compute_kernel(basis$kernel, points[rows, , drop = FALSE], basis$knots) %*% basis$weights
  })
  do.call(rbind, sums) + compute_monomials(basis, points) %*% basis$polynomial_weights
}

compute_monomials <- function(basis, points) {
  if (basis$kernel$name == "sphere") {
    angles <- points * pi / 180
    points <- cbind(cos(angles[, 1]) * cbind(sin(angles[, 2]), cos(angles[, 2])), sin(angles[, 1]))
  }
  monomials <- 1
  for (j in seq_len(ncol(points))) {
    monomials <- monomials * outer(points[, j], basis$powers[, j], "^")
  }
  monomials
}

compute_kernel <- function(kernel, points, knots) {
  if (kernel$name == "sphere") {
    compute_sphere_kernel <- get("makeR", asNamespace("mgcv"))
    return(compute_sphere_kernel(points[, 1], points[, 2], knots[, 1], knots[, 2], kernel$order))
  }
  squares <- 0
  counts <- rep.int(nrow(points), nrow(knots))
  for (j in seq_len(ncol(points))) {
    squares <- squares + (points[, j] - rep.int(knots[, j], counts))^2
  }
  dim(squares) <- c(nrow(points), nrow(knots))
  if (kernel$name == "power") {
    is_even <- kernel$exponent %% 2 == 0
    values <- if (is_even) log(squares + .Machine$double.xmin) / 2 else sqrt(squares)
    for (i in seq_len(kernel$exponent %/% 2)) values <- values * squares
    return(values)
  }
  r <- sqrt(squares) / kernel$scale
  switch(kernel$order,
    (1 - 1.5 * r + 0.5 * r^3) * (r <= 1),
    exp(-r^kernel$exponent),
    (1 + r) * exp(-r),
    (1 + r * (1 + r / 3)) * exp(-r),
    (1 + r * (1 + r * (0.4 + r / 15))) * exp(-r)
  )
}

# Whether the kernel has a corner or cusp at each knot. A close approximation of such a basis would
# need a break or a knot beside every knot.
has_rough_kernel <- function(basis) {
  kernel <- basis$kernel
  switch(kernel$name,
    power = kernel$exponent < 2,
    sphere = kernel$order %in% c(-2, 1),
    correlation = kernel$order == 1 || (kernel$order == 2 && kernel$exponent < 2)
  )
}

# The input of tabulate_curve() for a radial `basis` of one variable.
create_radial_curve <- function(basis) {
  center <- choose_center(basis$knots + basis$shift)
  offset <- basis$shift - center
  knots <- c(basis$knots) + offset
  curve <- list(center = center, knots = knots, limits = range(knots), rounding_error = 0)
  kernel <- basis$kernel
  if (kernel$name == "power") {
    table <- convert_power_curve(basis)
    table$center <- offset
    evaluate <- function(x) evaluate_piecewise(table, x)
    return(c(curve, evaluate = evaluate, tail_degree = nrow(basis$powers) - 1))
  }
  # Beyond this many times the kernel's scale, each correlation is below the machine precision.
  radius <- switch(min(kernel$order, 3), 1, 37^(1 / kernel$exponent), 46)
  curve$limits <- curve$limits + c(-1, 1) * radius * kernel$scale
  curve$rounding_error <- 4 * .Machine$double.eps * colSums(abs(basis$weights))
  evaluate <- function(x) evaluate_radial(basis, matrix(x - offset))
  c(curve, evaluate = evaluate, tail_degree = 1)
}

# The exact table of sum(weight * |x - knot|^exponent) plus a polynomial, with a break at each knot.
# The highest coefficient is a running sum of the weights. Each lower one is integrated from those
# above it, outward from the median knot, so that an outlier adds no rounding error to the rest.
convert_power_curve <- function(basis) {
  degree <- basis$kernel$exponent
  knot_order <- order(basis$knots)
  knots <- basis$knots[knot_order]
  weights <- basis$weights[knot_order, , drop = FALSE]
  middle <- (length(knots) + 1) %/% 2
  signs <- ifelse(seq_along(knots) <= middle, 1, -1)
  gaps <- c(diff(knots), 0)
  exponents <- c(basis$powers)
  pieces <- vector("list", degree + 1)
  for (power in degree:0) {
    factors <- choose(degree, power) * signs * (knots[middle] - knots)^(degree - power)
    monomials <- choose(exponents, power) * knots[middle]^pmax(exponents - power, 0)
    anchors <- factors %*% weights + monomials %*% basis$polynomial_weights
    steps <- if (power == degree) 2 * weights else 0
    for (higher in rev(seq_len(degree - power)) + power) {
      steps <- (steps + choose(higher, power) * pieces[[higher + 1]]) * gaps
    }
    rows <- if (power == degree) seq_along(knots) else c(length(knots), seq_along(knots[-1]))
    pieces[[power + 1]] <- vapply(seq_along(anchors), function(j) {
      sums <- cumsum(steps[rows, j])
      sums + (anchors[j] - sums[middle])
    }, knots)
  }
  # Outside the knots the higher powers cancel. Their rounding errors would grow without bound.
  tails <- lapply(pieces[seq_along(exponents)], function(rows) {
    rows[c(1, length(knots)), , drop = FALSE]
  })
  pieces <- lapply(pieces, function(rows) rows[-length(knots), , drop = FALSE])
  create_piecewise(basis$shift, knots, pieces, tails)
}
