# Models whose bases have no knot from the training rows.
#
# A replaced basis gets the first class "tabulated.smooth", and the field `piecewise` (piecewise.R)
# or `radial` (radial.R) in place of `knot_fields`. All of mgcv's predictions still apply to it.

knot_fields <- c("Xu", "UZ", "knt", "shift", "xp", "F", "BD")
# Relative to the spread of the values at the knots. A term is 100 times closer than the 1e-6 to
# which predictions must match mgcv's; single basis functions matter only for standard errors.
curve_tolerances <- list(term = 1e-8, basis = 1e-7)
# For a curve with a corner at each knot, where tighter tolerances would put a break beside each.
rough_curve_tolerances <- list(term = 1e-4, basis = 1e-3)

register_tabulated_methods <- function() {
  mgcv <- asNamespace("mgcv")
  registerS3method("Predict.matrix", "tabulated.smooth", predict_tabulated_basis, mgcv)
  registerS3method("Predict.matrix", "identity.smooth", predict_identity_basis, mgcv)
}

predict_tabulated_basis <- function(object, data) {
  variables <- lapply(object$term, function(term) as.double(data[[term]]))
  if (is.null(object[["radial"]])) {
    return(evaluate_piecewise(object$piecewise, variables[[1]]))
  }
  evaluate_radial(object$radial, sweep(do.call(cbind, variables), 2, object$radial$shift))
}

# Replaces each basis of one variable that a table can match to `curve_tolerances`.
tabulate_smooths <- function(model) {
  frame <- get_frame_template(model)
  model$smooth <- lapply(model$smooth, function(smooth) {
    if (!is_expandable(smooth, frame)) {
      return(smooth)
    }
    replace_bases(smooth, model$coefficients, frame, tabulate_basis)
  })
  model
}

# As tabulate_smooths(), but also approximates surfaces and rough curves. Each of those smooths gets
# the field `approximation_error`, from compute_relative_errors().
remove_knots <- function(model) {
  frame <- get_frame_template(model)
  model$smooth <- lapply(model$smooth, function(smooth) {
    # The knots and the boundary of a soap film are parameters that the user set.
    if (is_soap_film(smooth) && is.null(smooth[["margin"]])) {
      return(smooth)
    }
    if (!is_expandable(smooth, frame)) {
      stop_validation(
        "The term ", smooth$label, " has a basis that cannot be saved without values of the ",
        "training rows. Save the model with include_data=True (--include-data)."
      )
    }
    errors <- smooth[["approximation_error"]]
    smooth <- replace_bases(smooth, model$coefficients, frame, function(basis, weights) {
      fields <- tabulate_basis(basis, weights) %||% approximate_basis(basis, weights)
      errors <<- c(errors, fields$approximation_error)
      fields
    })
    if (length(errors)) smooth$approximation_error <- sum(errors)
    if (sum(errors) > max_surface_error) {
      stop_validation(
        "The knots of ", smooth$label, " are values of the training rows, and no grid of ",
        max_grid_knots, " knots matches the term to ", 100 * max_surface_error, "%. Save the ",
        "model with include_data=True (--include-data), or fit the term with te()."
      )
    }
    smooth
  })
  model
}

has_row_knots <- function(basis) {
  inherits(basis, c(radial_classes, cubic_spline_classes)) && !inherits(basis, "tabulated.smooth")
}

# Returns the fields that replace the knots of `basis`, or NULL for a surface or a rough curve.
tabulate_basis <- function(basis, weights) {
  if (inherits(basis, cubic_spline_classes)) {
    curve <- create_cubic_spline_curve(basis)
  } else if (length(basis$term) > 1 || has_rough_kernel(radial <- convert_radial_basis(basis))) {
    return(NULL)
  } else {
    curve <- create_radial_curve(radial)
  }
  list(piecewise = tabulate_curve(curve, weights, curve_tolerances))
}

approximate_basis <- function(basis, weights) {
  radial <- convert_radial_basis(basis)
  if (length(basis$term) == 1) {
    curve <- create_radial_curve(radial)
    table <- tabulate_curve(curve, weights, rough_curve_tolerances)
    errors <- compute_relative_errors(
      evaluate_piecewise(table, curve$knots + curve$center) %*% weights,
      curve$evaluate(curve$knots) %*% weights, length(curve$knots)
    )
    return(list(piecewise = table, approximation_error = max(errors)))
  }
  surface <- regrid_surface(radial, weights)
  list(radial = surface[names(surface) != "error"], approximation_error = surface$error)
}

# Calls `create_fields(basis, weights)` on each basis of `smooth` whose knots come from the rows,
# and installs the results. The columns of `weights` span the functions of it that the term uses.
replace_bases <- function(smooth, coefficients, frame, create_fields) {
  expansion <- expand_smooth(smooth, coefficients, frame)
  for (i in which(vapply(expansion$bases, has_row_knots, NA))) {
    weights <- expansion$weights
    weights <- matrix(aperm(weights, c(i, seq_along(dim(weights))[-i])), dim(weights)[i])
    if (ncol(weights) > nrow(weights)) {
      decomposition <- svd(weights, nv = 0)
      weights <- sweep(decomposition$u, 2, decomposition$d, "*")
    }
    basis <- expansion$bases[[i]]
    fields <- create_fields(basis, weights)
    fields$approximation_error <- NULL
    if (length(fields)) smooth <- install_basis(smooth, basis$term, fields)
  }
  smooth
}

# bam(discrete = TRUE) keeps a second copy of an "fs" or "sz" basis as a margin.
install_basis <- function(smooth, term, fields) {
  if (is.list(smooth[["margin"]])) {
    smooth$margin[] <- lapply(smooth$margin, install_basis, term, fields)
  }
  if (identical(smooth[["base"]]$term, term)) {
    smooth$base$bs <- c("tabulated.smooth", smooth$base$bs)
  } else if (has_row_knots(smooth) && identical(smooth$term, term)) {
    class(smooth) <- c("tabulated.smooth", setdiff(class(smooth), "piecewise.smooth"))
  } else {
    return(smooth)
  }
  smooth[knot_fields] <- NULL
  smooth[names(fields)] <- fields
  smooth
}
