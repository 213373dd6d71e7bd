# Bases of one variable as piecewise polynomials.
#
# Such a table has a `center`, which is subtracted from the variable first, n `breaks`, and a list
# of `coefficients` with one matrix for each power from 0. A matrix has n + 1 rows, one for each
# piece, and a column for each basis function. The first and last piece extrapolate. A piece is a
# polynomial in the distance from its left break, and the first in that from its right break.
# A cyclic table also has the two ends of its `period`.

cubic_spline_classes <- c("cr.smooth", "cs.smooth", "cyclic.smooth")
# mgcv spaces the knots of these evenly over the range, so they are no rows' values.
b_spline_classes <- c("pspline.smooth", "Bspline.smooth", "cpspline.smooth")
# An irrational offset keeps the points of a dyadic grid from equalling rounded data.
grid_offset <- (sqrt(5) - 1) / 2
# The error of a table is also checked at this many quantiles of the knots, where the rows are.
min_probe_count <- 64
# Bounds the memory if rounding errors exceed a tolerance. 2,000 knots need a tenth of this.
max_split_count <- 2^15

evaluate_piecewise <- function(table, x) {
  x <- x - table$center
  if (!is.null(period <- table$period)) {
    x <- ifelse(x < period[1] | x > period[2], period[1] + (x - period[1]) %% diff(period), x)
  }
  index <- findInterval(x, table$breaks)
  distance <- x - table$breaks[pmax(index, 1)]
  values <- 0
  for (coefficients in rev(table$coefficients)) {
    values <- values * distance + coefficients[index + 1, , drop = FALSE]
  }
  values
}

# The coefficients of the polynomials of `degree` that equal `evaluate` at Chebyshev nodes between
# each of `origins` and `origins + widths`.
interpolate_pieces <- function(evaluate, origins, widths, degree) {
  powers <- 0:degree
  nodes <- (1 - cos(pi * (powers + 0.5) / (degree + 1))) / 2
  values <- evaluate(c(outer(nodes, widths)) + rep(origins, each = degree + 1))
  solution <- solve(outer(nodes, powers, "^"), matrix(values, degree + 1))
  lapply(powers, function(power) matrix(solution[power + 1, ], length(origins)) / widths^power)
}

# Returns the table of the inner `pieces` between `breaks`, and of the two `tails`.
create_piecewise <- function(center, breaks, pieces, tails, period = NULL) {
  coefficients <- lapply(seq_len(max(length(pieces), length(tails))), function(i) {
    rows <- matrix(0, length(breaks) + 1, ncol(pieces[[1]]))
    if (i <= length(pieces)) rows[seq_along(breaks)[-1], ] <- pieces[[i]]
    if (i <= length(tails)) rows[c(1, nrow(rows)), ] <- tails[[i]]
    rows
  })
  table <- list(center = center, breaks = breaks, coefficients = coefficients)
  table$period <- period
  table
}

interpolate_tails <- function(evaluate, limits, degree) {
  interpolate_pieces(evaluate, limits, c(-1, 1) * diff(limits), degree)
}

# A round number near `knots`, and 0 unless they are far from 0. Subtracting it from the variable
# keeps the rounding error of interpolation nodes small beside the knots' range.
choose_center <- function(knots) {
  unit <- 2^ceiling(log2(16 * diff(range(knots))))
  round(knots[1] / unit) * unit
}

# Returns Predict.matrix() as a function of the one variable of `smooth`.
create_basis_function <- function(smooth) {
  function(x) mgcv::Predict.matrix(smooth, setNames(list(x), smooth$term))
}

# The exact table of a B-spline basis, on its own knots.
convert_b_spline <- function(smooth) {
  center <- choose_center(smooth$knots)
  breaks <- smooth$knots <- smooth$knots - center
  degree <- smooth$m[1] + !inherits(smooth, "Bspline.smooth")
  is_cyclic <- inherits(smooth, "cpspline.smooth")
  if (!is_cyclic) breaks <- breaks[(degree + 1):(length(breaks) - degree)]
  breaks <- unique(breaks)
  evaluate <- create_basis_function(smooth)
  pieces <- interpolate_pieces(evaluate, breaks[-length(breaks)], diff(breaks), degree)
  limits <- range(breaks)
  tails <- if (is_cyclic) list(evaluate(limits)) else interpolate_tails(evaluate, limits, 1)
  create_piecewise(center, breaks, pieces, tails, if (is_cyclic) limits)
}

# A curve is the input of tabulate_curve(): a function `evaluate` of the variable minus `center`,
# its `knots`, and the `limits` outside which it is a polynomial of `tail_degree`. `rounding_error`
# bounds that of each column.
create_cubic_spline_curve <- function(smooth) {
  center <- choose_center(smooth$xp)
  knots <- smooth$xp <- unname(smooth$xp) - center
  list(
    evaluate = create_basis_function(smooth), center = center, knots = knots,
    limits = range(knots), tail_degree = 1, rounding_error = 0,
    period = if (inherits(smooth, "cyclic.smooth")) range(knots)
  )
}

# Approximates `curve` by cubics on a dyadic grid. A piece is halved until each column is within
# `tolerances$basis` of its scale, and the columns times `weights` within `tolerances$term`.
tabulate_curve <- function(curve, weights, tolerances) {
  evaluate <- curve$evaluate
  # A column of a cubic spline basis is 0 at all knots but one, so each of those is a probe.
  probe_count <- max(min_probe_count, 2 * nrow(weights))
  probes <- unique(quantile(curve$knots, seq(0, 1, length.out = probe_count), FALSE, FALSE, 1))
  probe_values <- evaluate(probes)
  exceeds_tolerance <- create_error_test(probe_values, weights, tolerances, curve$rounding_error)
  width <- 2^floor(log2(diff(curve$limits) / 8))
  cells <- floor(curve$limits / width - grid_offset)
  starts <- (cells[1]:cells[2] + grid_offset) * width
  limits <- c(starts[1], starts[length(starts)] + width)
  # A cubic interpolates the thirds of a piece, and is checked at the sixths between them. The
  # seven values are then the nodes of the two halves.
  nodes <- lapply(0:3 / 3, function(fraction) evaluate(starts + fraction * width))
  pieces <- list()
  repeat {
    cubics <- interpolate_thirds(nodes)
    count <- length(starts)
    rows <- rep(seq_len(count), 3)
    fractions <- rep(c(1, 3, 5) / 6, each = count)
    checks <- evaluate(starts + fractions * width)
    index <- findInterval(probes, starts)
    is_inside <- index > 0 & probes < starts[pmax(index, 1)] + width
    rows <- c(rows, index[is_inside])
    fractions <- c(fractions, (probes[is_inside] - starts[index[is_inside]]) / width)
    values <- 0
    for (cubic in rev(cubics)) values <- values * fractions + cubic[rows, , drop = FALSE]
    errors <- values - rbind(checks, probe_values[is_inside, , drop = FALSE])
    # Below this width the nodes of a piece have too few distinct digits to gain from halving.
    is_split <- tabulate(rows[exceeds_tolerance(errors, values)], count) > 0 &
      width > 2^-40 * abs(starts) & count <= max_split_count
    pieces[[length(pieces) + 1]] <- c(list(matrix(starts[!is_split])), lapply(0:3, function(power) {
      cubics[[power + 1]][!is_split, , drop = FALSE] / width^power
    }))
    split <- which(is_split)
    if (length(split) == 0) break
    width <- width / 2
    starts <- c(rbind(starts[split], starts[split] + width))
    sixths <- rbind(do.call(rbind, nodes), checks)
    blocks <- c(0, 4, 1, 5, 2, 6, 3) * count
    nodes <- lapply(1:4, function(i) {
      sixths[c(rbind(split + blocks[i], split + blocks[i + 3])), , drop = FALSE]
    })
  }
  pieces <- do.call(Map, c(rbind, pieces))
  piece_order <- order(pieces[[1]])
  pieces <- lapply(pieces, function(rows) rows[piece_order, , drop = FALSE])
  tails <- interpolate_tails(evaluate, limits, curve$tail_degree)
  create_piecewise(curve$center, c(pieces[[1]], limits[2]), pieces[-1], tails, curve$period)
}

# The coefficients of the cubics through `nodes`, the values at 0, 1/3, 2/3 and 1.
interpolate_thirds <- function(nodes) {
  first <- nodes[[2]] - nodes[[1]]
  second <- nodes[[3]] - nodes[[2]] - first
  third <- nodes[[4]] - nodes[[1]] - 3 * (first + second)
  list(nodes[[1]], 3 * first - 1.5 * second + third, 4.5 * (second - third), 4.5 * third)
}

# Returns a function that tells for each row of `errors` in `values` whether it is too large.
create_error_test <- function(probe_values, weights, tolerances, rounding_error) {
  basis_limits <- pmax(tolerances$basis * sqrt(colMeans(probe_values^2)), rounding_error)
  # Before bam()'s constraint is applied, a term can include a constant far above its variation.
  terms <- probe_values %*% weights
  term_limit <- tolerances$term * sqrt(mean(sweep(terms, 2, colMeans(terms))^2))
  absolute_weights <- abs(weights)
  term_limit <- max(term_limit, rep_len(rounding_error, nrow(weights)) %*% absolute_weights)
  function(errors, values) {
    # The interpolation's own rounding error is a few hundred units in the last place.
    noise <- 1e-13 * abs(values)
    rowSums(abs(errors) > noise + rep(basis_limits, each = nrow(errors))) > 0 |
      rowSums(abs(errors %*% weights) > term_limit + noise %*% absolute_weights) > 0
  }
}
