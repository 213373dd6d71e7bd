# Errors in the user's formula or data, which Python raises as InputError.

stop_validation <- function(...) stop(errorCondition(paste0(...), class = "validation_error"))

# Returns the value of `code`, or a list with the message of its `validation_error`.
catch_validation_error <- function(code) {
  tryCatch(code, validation_error = function(condition) {
    list(validation_error = conditionMessage(condition))
  })
}

# An error of mgcv before estimation starts is caused by the formula or the data.
convert_setup_errors <- function(code) {
  tryCatch(code, error = function(condition) {
    stop_validation(
      "mgcv could not build the model: ", trimws(conditionMessage(condition)),
      ". Check the formula, k and knots against the data."
    )
  })
}

# An expression such as log(x) can be non-finite on finite columns. Returns the text and the rows of
# the first such expression in `formulas`, or NULL.
find_nonfinite_expression <- function(formulas, data) {
  # Other errors in a formula are reported when the model is set up.
  tryCatch(evaluate_formula_expressions(formulas, data), error = function(condition) NULL)
}

evaluate_formula_expressions <- function(formulas, data) {
  for (text in formulas) {
    formula <- interpret_formula(text)$fake.formula
    for (variable in Filter(is.call, as.list(attr(terms(formula), "variables"))[-1])) {
      # A basis depends on all its rows, so only its argument can be checked row by row.
      if (deparse1(variable[[1]]) %in% basis_functions) variable <- variable[[2]]
      values <- suppressWarnings(eval(variable, data, asNamespace("mgcv")))
      rows <- which(rowSums(as.matrix(!is.finite(values))) > 0)
      if (length(rows)) {
        return(list(text = deparse1(variable), rows = rows))
      }
    }
  }
}
