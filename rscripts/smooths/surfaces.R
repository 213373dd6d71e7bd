# Approximation of a radial basis of several variables by one whose knots are on a dyadic grid.

# The grid is refined until compute_relative_errors() is below this, which is far below the
# standard error of a fitted surface.
surface_target_error <- 5e-4
# A surface with a larger error than this, at `max_grid_knots`, needs its own knots.
max_surface_error <- 5e-3
# mgcv's own limit on knots, so that prediction is no slower than with the original basis.
max_grid_knots <- 2000
# The first grid has about this many knots. Solving for them takes a few milliseconds.
initial_grid_knots <- 200
# The most halvings of that grid. Only the dense part of a very skewed column needs as many.
max_grid_level <- 16
# Where the kernel has a cusp, the knots would converge to the rows. This keeps them about 1 / 200
# of the range apart.
max_rough_grid_level <- 4

# Returns the approximation of `basis`, with the relative `error` of its columns times `weights`.
# It interpolates `basis` at grid points, so that it depends on the rows only through that function.
regrid_surface <- function(basis, weights) {
  limits <- apply(basis$knots, 2, range)
  probes <- create_surface_probes(basis$knots, limits)
  expected <- evaluate_radial(basis, probes) %*% weights
  is_sphere <- basis$kernel$name == "sphere"
  # On the sphere, a full turn must be a whole number of cells.
  spacing <- choose_grid_spacing(limits[2, ] - limits[1, ], if (is_sphere) 360 else 1)
  # The original shift is the mean of the rows.
  shift <- (round((colMeans(limits) + basis$shift) / spacing) + grid_offset) * spacing
  if (is_sphere) shift[] <- 0
  offset <- shift - basis$shift
  probes <- sweep(probes, 2, offset)
  axes <- lapply(seq_along(shift), function(j) {
    cells <- floor((limits[, j] - offset[j]) / spacing - grid_offset)
    ((cells[1] - 1):(cells[2] + 2) + grid_offset) * spacing
  })
  best <- list(error = Inf)
  if (prod(lengths(axes)) > max_grid_knots) {
    return(best)
  }
  grid <- list(origin = vapply(axes, min, 0), spacing = spacing, is_sphere = is_sphere)
  grid$max_level <- if (has_rough_kernel(basis)) max_rough_grid_level else max_grid_level
  knots <- values <- NULL
  added <- select_distinct_points(unname(as.matrix(expand.grid(axes))), grid)
  while (nrow(added) > 0) {
    knots <- rbind(knots, added)
    values <- rbind(values, evaluate_radial(basis, sweep(added, 2, offset, "+")))
    surface <- interpolate_surface(basis, knots, values, shift)
    values_at_probes <- evaluate_radial(surface, probes) %*% weights
    errors <- compute_relative_errors(values_at_probes, expected, nrow(basis$knots))
    surface$error <- max(errors)
    if (isTRUE(surface$error < best$error)) best <- surface
    if (!isTRUE(surface$error > surface_target_error)) break
    # Refining only near the largest errors spends the knots where they matter.
    threshold <- max(surface$error / 8, surface_target_error / 2)
    worst <- order(-errors)[seq_len(sum(errors > threshold))]
    added <- refine_grid(probes[worst, , drop = FALSE], knots, grid)
    added <- utils::head(added, max_grid_knots - nrow(knots))
  }
  best
}

# The error of each row of `values`, relative to the standard deviation of the first `knot_count`
# rows of `expected`, which are at the knots, or to the row's own deviation if that is larger.
compute_relative_errors <- function(values, expected, knot_count) {
  knot_rows <- seq_len(knot_count)
  means <- colMeans(expected[knot_rows, , drop = FALSE])
  squares <- rowSums(sweep(expected, 2, means)^2)
  # The deviations of a constant are rounding errors, and so no scale for other errors.
  scales <- pmax(squares, mean(squares[knot_rows]), 1e-12 * sum(means^2), .Machine$double.xmin)
  sqrt(rowSums((values - expected)^2) / scales)
}

# The knots, where the error peaks, then points between pairs of them and across their `limits`.
create_surface_probes <- function(knots, limits) {
  count <- 300
  with_seed(1, {
    draw_knots <- function() knots[sample.int(nrow(knots), count, TRUE), , drop = FALSE]
    fractions <- runif(count)
    uniform <- apply(limits, 2, function(limit) runif(count, limit[1], limit[2]))
    rbind(knots, fractions * draw_knots() + (1 - fractions) * draw_knots(), uniform)
  })
}

# The spacing is equal along all axes, as the kernel is isotropic. It is `unit` times a power of 2.
choose_grid_spacing <- function(widths, unit) {
  spacings <- unit * 2^(ceiling(log2(max(widths) / unit)) - 0:6)
  counts <- vapply(spacings, function(spacing) prod(widths / spacing + 4), 0)
  spacings[max(sum(counts <= 2 * initial_grid_knots), 1)]
}

# For each row of `points`, its nearest grid point at the coarsest level where that is no knot.
refine_grid <- function(points, knots, grid) {
  knot_keys <- format_grid_keys(knots, grid)
  added <- points * NA
  for (level in seq_len(grid$max_level)) {
    rows <- which(is.na(added[, 1]))
    if (length(rows) == 0) break
    spacing <- grid$spacing / 2^level
    cells <- round((t(points[rows, , drop = FALSE]) - grid$origin) / spacing)
    nearest <- t(cells * spacing + grid$origin)
    is_new <- !format_grid_keys(nearest, grid) %in% c(knot_keys, NA)
    added[rows[is_new], ] <- nearest[is_new, ]
  }
  select_distinct_points(added[!is.na(added[, 1]), , drop = FALSE], grid)
}

select_distinct_points <- function(points, grid) {
  keys <- format_grid_keys(points, grid)
  points[!duplicated(keys) & !is.na(keys), , drop = FALSE]
}

# A text for each of the grid `points` that is equal for equal points, and NA beyond a pole.
format_grid_keys <- function(points, grid) {
  spacing <- grid$spacing / 2^max_grid_level
  cells <- round(sweep(points, 2, grid$origin) / spacing)
  if (grid$is_sphere) cells[, 2] <- cells[, 2] %% round(360 / spacing)
  keys <- do.call(paste, as.data.frame(cells))
  replace(keys, grid$is_sphere & abs(points[, 1]) >= 90, NA)
}

# The radial basis with the kernel of `basis` that has `values` at `knots`.
interpolate_surface <- function(basis, knots, values, shift) {
  surface <- list(knots = knots, shift = shift, kernel = basis$kernel, powers = basis$powers)
  kernel <- compute_kernel(basis$kernel, knots, knots)
  monomials <- compute_monomials(basis, knots)
  count <- ncol(monomials)
  if (basis$kernel$name == "correlation") {
    # A correlation decays to 0, so the original linear part must remain as the extrapolation.
    linear <- basis$polynomial_weights
    linear[1, ] <- compute_monomials(basis, t(shift - basis$shift)) %*% linear
    # The nugget is at the rounding error of the kernel, which is singular on a fine grid.
    diag(kernel) <- 1 + 1e-13
    solution <- rbind(solve(kernel, values - monomials %*% linear, tol = 0), linear)
  } else {
    system <- rbind(cbind(kernel, monomials), cbind(t(monomials), diag(0, count)))
    solution <- solve(system, rbind(values, matrix(0, count, ncol(values))), tol = 0)
  }
  rows <- seq_len(nrow(knots))
  surface$weights <- solution[rows, , drop = FALSE]
  surface$polynomial_weights <- solution[-rows, , drop = FALSE]
  surface
}
