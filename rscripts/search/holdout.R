# Predictions for rows that a model was not fitted to.

# For each factor, `unseen` marks the rows of `test` whose level is not in `train`. They contain a
# placeholder level, and get the average effect of each term that reads the factor, or the
# population effect, 0, of a random effect. With several linear predictors, `mean` is their matrix.
predict_holdout <- function(formula, train, test, unseen, family, fitter, settings) {
  train <- make_data_frame(train)
  test <- make_data_frame(test)
  formula <- make_subset_formula(formula)
  family <- make_family(family)
  offset <- test$.offset %||% numeric(nrow(test))
  if (has_no_coefficients(formula, family)) {
    return(list(mean = offset, theta = NULL))
  }
  model <- fit_subset_model(formula, train, family, fitter, settings)
  piecewise_model <- use_piecewise_bases(model)
  predict_effects <- function(rows) mgcv::predict.gam(piecewise_model, rows, type = "terms")
  effects <- predict_effects(test)
  inputs <- setNames(describe_terms(model)$reads, get_term_labels(model))
  if (any(unlist(unseen))) {
    weights <- if (is_cox_family(family)) rep(1, nrow(train)) else model$prior.weights
    averages <- apply(predict_effects(train), 2, weighted.mean, weights)
    averages[names(list_random_factors(model))] <- 0
    for (label in colnames(effects)) {
      rows <- Reduce(`|`, unseen[intersect(names(unseen), inputs[[label]]$variables)], FALSE)
      effects[rows, label] <- averages[label]
    }
  }
  starts <- setNames(get_term_starts(model), get_term_labels(model))
  eta <- do.call(cbind, lapply(get_predictor_columns(model), function(columns) {
    intercept <- if (is_cox_family(family)) 0 else model$coefficients[[columns[1]]]
    rowSums(effects[, starts[colnames(effects)] %in% columns, drop = FALSE]) + intercept + offset
  }))
  mean <- if (ncol(eta) > 1) unname(eta) else model$family$linkinv(as.vector(eta))
  list(mean = mean, theta = get_fitted_theta(model))
}
