# COSSO by the CRAN package. `x` is a matrix, scaled to [0, 1], with categories as numbers.

fit_cosso_package <- function(x, y, is_binary, fold_count, penalty, budget, seed) {
  with_seed(seed, {
    fit <- cosso::cosso(x, y, family = if (is_binary) "Binomial" else "Gaussian")
    fit$tune$OptLam <- penalty %||% fit$tune$OptLam
    budget <- budget %||% cosso::tune.cosso(fit, fold_count, plot.it = FALSE)$OptM
    # The fit has no class, so the predict method is called by its full name.
    model <- cosso::predict.cosso(fit, M = budget, type = "coefficients")
  })
  theta <- ifelse(model$theta > 1e-7, model$theta, 0)
  sds <- apply(fit$Kmat[, fit$basis.id, ], 3, function(kernel) sd(kernel %*% model$coef))
  list(
    theta = theta, intercept = drop(model$intercept), coefficients = drop(model$coef),
    effect_sds = theta * sds, basis = fit$basis.id, penalty = fit$tune$OptLam, budget = budget
  )
}

# The package selects a kernel by counting the distinct values in its input, so a row's prediction
# would depend on its batch. Appending `training_values` preserves the kernel of the fit.
predict_cosso_package <- function(data, basis, theta, intercept, coefficients, training_values) {
  compute_component <- function(x, basis_values, weight, values) {
    kernel <- cosso::bigGram(cbind(c(x, values)), cbind(basis_values))[, , 1]
    weight * drop(kernel %*% coefficients)[seq_along(x)]
  }
  Reduce(`+`, Map(compute_component, data, basis, theta, training_values), intercept)
}
