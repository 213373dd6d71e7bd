# Copies of a model that omit terms or have another covariance, for intervals and draws.

# `exclude` has term labels. Their columns are zero in each design that is built from the result.
create_variant <- function(model, exclude, covariance) {
  model$excluded_terms <- exclude
  model$Vp <- covariance %||% model$Vp
  handle(model)
}

find_term_columns <- function(model, labels) {
  if (length(labels)) unlist(group_coefficients_by_term(model)[labels], use.names = FALSE)
}

# The `exclude` of predict.gam() ignores the label of a parametric term in a later linear
# predictor, such as "x.1", so the coefficients of the terms in `labels` are also set to 0.
clear_coefficients <- function(model, labels) {
  if (is.list(model$formula) && length(labels)) {
    columns <- find_term_columns(model, labels)
    model$coefficients[columns] <- 0
    model$Vp[columns, ] <- 0
    model$Vp[, columns] <- 0
  }
  model
}
