# The parts of the delta method, for contrasts and marginal effects.

# The functions and operators of a formula that can be discontinuous in a numeric argument.
step_functions <- c(
  "<", "<=", ">", ">=", "==", "!=", "%in%", "%%", "%/%", "sign", "floor", "ceiling", "round",
  "trunc"
)

# The variables that `formulas` pass to one of `step_functions`.
list_step_variables <- function(formulas) {
  find_variables <- function(node) {
    if (!is.call(node)) {
      return(NULL)
    }
    if (deparse1(node[[1]]) %in% step_functions) {
      return(all.vars(node))
    }
    unlist(lapply(as.list(node)[-1], find_variables))
  }
  as.character(unlist(lapply(str2expression(formulas), find_variables)))
}

# compute_design_rows() for the coefficients `columns` only. The other smooths are not evaluated.
compute_design_columns <- function(model, data, n_rows, columns) {
  model$smooth <- Filter(function(smooth) smooth$first.para %in% columns, model$smooth)
  result <- compute_design_rows(model, data, n_rows)
  if (length(columns) < ncol(result$design)) {
    result$design <- result$design[, columns, drop = FALSE]
  }
  result
}

# apply_inverse_link() as `mean`, and its derivative in each column of `eta` as `slopes`.
differentiate_inverse_link <- function(model, eta, index = NULL) {
  family <- model$family
  compute_mean <- function(eta) apply_inverse_link(model, eta, index)
  if (!has_indirect_mean(family) && !inherits(family, "general.family")) {
    return(list(mean = compute_mean(eta), slopes = list(matrix(family$mu.eta(eta[, 1])))))
  }
  # The relative step is long enough for a marginal effect to subtract two slopes. The bound keeps
  # the step above rounding error where a linear predictor crosses 0.
  steps <- 1e-4 * pmax(abs(eta), 0.01)
  list(mean = compute_mean(eta), slopes = compute_central_differences(compute_mean, eta, steps))
}

# A list with the derivative of `evaluate` in each column of `eta`. `steps` has the shape of `eta`.
compute_central_differences <- function(evaluate, eta, steps) {
  lapply(seq_len(ncol(eta)), function(i) {
    shift <- steps * (col(eta) == i)
    (evaluate(eta + shift) - evaluate(eta - shift)) / (2 * steps[, i])
  })
}

# The gradient by the coefficients of a function whose derivatives in the linear predictors are the
# vectors `slopes`. Linear predictors can share columns of `design`.
apply_chain_rule <- function(model, design, slopes) {
  predictors <- get_predictor_columns(model)
  factors <- matrix(0, nrow(design), ncol(design))
  for (i in seq_along(predictors)) {
    factors[, predictors[[i]]] <- factors[, predictors[[i]]] + slopes[[i]]
  }
  design * factors
}
