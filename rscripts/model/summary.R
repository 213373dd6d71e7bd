# Hypothesis tests and information criteria of one model, and between models.

compute_fit_information <- function(model) {
  list(
    aic = compute_aic(model),
    scale = model$sig2,
    residual_df = length(model$y) - sum(model$edf)
  )
}

# The printed rows have placeholder names of one character, which Python replaces with the labels.
summarize_model <- function(model) {
  tests <- mgcv::summary.gam(model)
  printed <- tests
  if (length(printed$p.table)) rownames(printed$p.table) <- rep("@", nrow(printed$p.table))
  if (length(printed$s.table)) rownames(printed$s.table) <- rep("@", nrow(printed$s.table))
  formulas <- if (is.list(printed$formula)) printed$formula else list(printed$formula)
  printed$formula <- lapply(formulas, `environment<-`, globalenv())
  old_options <- options(width = 10000, useFancyQuotes = FALSE)
  on.exit(options(old_options))
  list(
    lines = utils::capture.output(print(printed)),
    coefficient_names = as.character(rownames(tests$p.table)),
    coefficients = tests$p.table,
    parametric = tests$pTerms.table,
    smooth = tests$s.table,
    edf = model$edf,
    test = if (model$scale.estimated) "F" else "Chi.sq"
  )
}

# The residual degrees of freedom of anova.gam(), which fails on some mixtures of families.
compute_test_residual_df <- function(model) {
  smoothing_df <- if (is.null(model$edf2)) 0 else sum(model$edf2) - sum(model$edf)
  length(model$y) - sum(model$edf1) - smoothing_df
}

# anova.gam() tests an extended family by logLik(), which follows from the field `aic`.
correct_aic_field <- function(model) {
  if (inherits(model$family, "extended.family")) {
    model$aic <- model$aic + compute_aic(model) - as.numeric(AIC(model))
  }
  model
}

compare_models <- function(models) {
  models <- lapply(models, correct_aic_field)
  is_estimated <- any(vapply(models, `[[`, TRUE, "scale.estimated"))
  # By name, so that the models are not copied into the call.
  names(models) <- paste0("model", seq_along(models))
  arguments <- c(lapply(names(models), as.name), test = if (is_estimated) "F" else "Chisq")
  table <- do.call(mgcv::anova.gam, arguments, envir = list2env(models))
  list(
    statistic = table[[if (is.null(table[["F"]])) "Deviance" else "F"]],
    p_value = table[[ncol(table)]],
    test = if (is.null(table[["F"]])) "Chi.sq" else "F"
  )
}
