# The fitted function of each smooth as plain arrays, for gamr/prediction/smooths.py.

# Returns a description of each smooth of `model`, or NULL where it has none.
describe_smooths <- function(model) {
  frame <- get_frame_template(model)
  lapply(tabulate_smooths(model)$smooth, function(smooth) {
    if (!is_expandable(smooth, frame)) {
      return(NULL)
    }
    # mgcv cannot extrapolate some bases, such as a B-spline of degree 0, but predicts within range.
    tryCatch(describe_smooth(smooth, model$coefficients, frame), error = function(error) NULL)
  })
}

describe_smooth <- function(smooth, coefficients, frame) {
  expansion <- expand_smooth(smooth, coefficients, frame)
  bases <- lapply(unname(expansion$bases), describe_basis, frame)
  weights <- expansion$weights
  if (length(bases) == 1 && bases[[1]]$kind %in% c("piecewise", "radial")) {
    bases[[1]] <- contract_basis(bases[[1]], matrix(weights))
    weights <- 1
  }
  by <- if (smooth$by != "NA") smooth$by
  levels <- lapply(setNames(nm = c(smooth$term, by)), function(term) levels(frame[[term]]))
  list(
    label = smooth$label, bases = bases, weights = weights, constant = expansion$constant, by = by,
    by_code = if (!is.null(smooth$by.level)) match(smooth$by.level, levels[[by]]) - 1L,
    levels = Filter(length, levels)
  )
}

describe_basis <- function(basis, frame) {
  fields <- if (inherits(basis, "factor.basis")) {
    # The index in the weights of each level of the model frame, or -1.
    list(kind = "factor", indices = match(levels(frame[[basis$term]]), basis$levels, 0L) - 1L)
  } else if (inherits(basis, "linear.basis")) {
    list(kind = "linear")
  } else if (inherits(basis, b_spline_classes)) {
    c(kind = "piecewise", convert_b_spline(basis))
  } else if (!is.null(basis[["piecewise"]])) {
    c(kind = "piecewise", basis$piecewise)
  } else {
    radial <- convert_radial_basis(basis)
    if (length(basis$term) == 1 && radial$kernel$name == "power") {
      c(kind = "piecewise", convert_power_curve(radial))
    } else {
      c(kind = "radial", radial)
    }
  }
  c(fields, list(variables = basis$term))
}

# The description of the one function that is `basis` times `weights`.
contract_basis <- function(basis, weights) {
  if (basis$kind == "piecewise") {
    basis$coefficients <- lapply(basis$coefficients, `%*%`, weights)
  } else {
    fields <- c("weights", "polynomial_weights")
    basis[fields] <- lapply(basis[fields], `%*%`, weights)
  }
  basis
}
