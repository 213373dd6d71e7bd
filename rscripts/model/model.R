# The entry point of FittedModel.fit, and the statistics of a fit.

# Returns the model with its statistics, or a `validation_error`.
fit_model <- function(formulas, data, family, knots, fitter, settings, objects = NULL) {
  formula <- lapply(formulas, make_formula, objects)
  if (length(formula) == 1) formula <- formula[[1]]
  data <- make_data_frame(data)
  fit <- switch(fitter, gam = fit_gam, bam = fit_bam, scasm = fit_scasm)
  if (!is.null(settings$rho)) fit <- fit_serial
  catch_validation_error({
    check_penalized_terms(formula, settings$arguments$paraPen)
    model <- if (is_quantile_family(family)) {
      fit_qgam(formula, data, family$arguments, knots, settings)
    } else {
      fit(formula, data, make_family(family), knots, settings)
    }
    if (!is.null(defect <- find_fit_defect(model, data))) {
      stop_validation(
        "mgcv's fit is unusable: ", defect, ". Check the columns for extreme values, which can ",
        "be declared in special_values or transformed, or use a smaller k or the default link."
      )
    }
    is_beta <- is_beta_family(model$family)
    if (has_own_null_deviance(model$family) || (is_beta && has_incorrect_null_deviance(model))) {
      model$null.deviance <- compute_null_deviance(model)
    }
    if (is_cox_family(model$family)) model <- correct_cox_fit(model)
    describe_fit(add_raw_columns(make_labels_unique(model), data))
  })
}

# Like list2DF(), but a column can be a matrix.
make_data_frame <- function(columns) {
  structure(columns, class = "data.frame", row.names = .set_row_names(NROW(columns[[1]])))
}

take_rows <- function(data, rows) {
  lapply(data, function(x) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows])
}

# The vectors in the list `data`, with each matrix replaced by its columns.
split_matrix_columns <- function(data) {
  do.call(c, lapply(unname(data), function(x) if (is.matrix(x)) split(x, col(x)) else list(x)))
}

# The training columns that a prediction reads.
get_training_inputs <- function(model) as.list(model$model[all.vars(model$pred.formula)])

# The fields of a gam or bam that have one value for each row.
row_fields <- c(
  "y", "fitted.values", "linear.predictors", "residuals", "std.rsd", "weights", "prior.weights",
  "working.weights", "offset", "z", "wt"
)

reorder_model_rows <- function(model, rows) {
  # The `hat` of bam() has one value for each coefficient.
  for (name in c(row_fields, if (!inherits(model, "bam")) "hat")) {
    if (length(model[[name]]) == length(rows)) model[[name]] <- unname(model[[name]][rows])
  }
  model$model <- `rownames<-`(model$model[rows, , drop = FALSE], NULL)
  model
}

# mgcv's model frame has log(x) but not x, which a refit needs.
add_raw_columns <- function(model, data) {
  for (name in setdiff(names(data), names(model$model))) model$model[[name]] <- data[[name]]
  model
}

get_training_columns <- function(model, names) lapply(model$model[names], unclass)

get_fit_statistics <- function(model) {
  list(
    coefficients = model$coefficients,
    edf = model$edf,
    deviance = model$deviance,
    null_deviance = model$null.deviance
  )
}

describe_fit <- function(model) {
  terms <- group_coefficients_by_term(model)
  if (is_multivariate_family(model$family)) {
    terms[["(Covariance)"]] <- setdiff(seq_along(model$coefficients), unlist(terms))
  }
  c(get_fit_statistics(model), list(
    model = handle(model),
    rho = model$AR1.rho,
    names = names(model$coefficients),
    terms = as.character(names(terms)),
    term_edf = vapply(terms, function(term) sum(model$edf[term]), 0),
    adjusted_r2 = compute_adjusted_r2(model)
  ))
}

# The value of summary.gam(), without the cost of its tests.
compute_adjusted_r2 <- function(model) {
  if (inherits(model$family, "general.family") || isTRUE(model$family$no.r.sq)) {
    return(NaN)
  }
  weights <- model$prior.weights
  compute_variance <- function(mu) var(sqrt(weights) * (model$y - mu))
  null_variance <- compute_variance(weighted.mean(model$y, weights))
  unexplained <- compute_variance(model$fitted.values) / null_variance
  1 - unexplained * (length(model$y) - 1) / model$df.residual
}
