# The residuals of one model of a search. The arguments are those of fit_subset().

compute_subset_residuals <- function(search, formula, fitter, settings) {
  model <- fit_workspace_model(search, formula, fitter, settings)
  if (!is.null(model$family$variance)) {
    return(mgcv::residuals.gam(correct_residuals(model), type = "pearson"))
  }
  derivatives <- differentiate_family_loss(model$family, search$data, c(model$linear.predictors))
  derivatives$gradient / sqrt(pmax(derivatives$weights, min_working_weight))
}
