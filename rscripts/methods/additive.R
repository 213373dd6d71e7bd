# A GAM with one term per column, decomposed so that a method can rescale, refit or remove terms.

# Returns the column, smooth (NULL if parametric), coefficients and edf of each term of `model`,
# with the parametric terms first.
extract_additive_terms <- function(model) {
  parametric <- labels(model$pterms)
  build_term <- function(column, smooth, indices) {
    list(
      column = column, smooth = smooth,
      coefficients = unname(model$coefficients[indices]), edf = sum(model$edf[indices])
    )
  }
  Map(
    build_term, c(parametric, vapply(model$smooth, `[[`, "", "term")),
    c(vector("list", length(parametric)), lapply(model$smooth, use_piecewise_basis)),
    get_term_columns(model)
  )
}

build_additive_design <- function(term, data) {
  column <- list2DF(as.list(data)[term$column])
  if (is.null(term$smooth)) {
    return(model.matrix(~., column)[, -1, drop = FALSE])
  }
  mgcv::PredictMat(term$smooth, column)
}

# Returns the contributions of `terms` to the linear predictor, with one column per term.
compute_additive_effects <- function(terms, data, row_count) {
  compute_effect <- function(term) {
    as.vector(build_additive_design(term, data) %*% term$coefficients)
  }
  matrix(vapply(terms, compute_effect, numeric(row_count)), row_count)
}

compute_training_effects <- function(model) {
  compute_additive_effects(extract_additive_terms(model), model$model, length(model$y))
}

subtract_weighted_means <- function(x, weights) {
  x - rep(as.vector(crossprod(weights, x)) / sum(weights), each = nrow(x))
}

compute_weighted_sds <- function(x, weights) {
  sqrt(as.vector(crossprod(weights, subtract_weighted_means(x, weights)^2)) / sum(weights))
}

# Returns the standard deviation of each term's effect under the working weights. The columns of
# `model$R` have the inner products of the weighted design, so no basis is evaluated again.
compute_effect_sds <- function(model) {
  ones <- model$R[, 1]
  compute_sd <- function(indices) {
    effect <- as.vector(model$R[, indices, drop = FALSE] %*% model$coefficients[indices])
    sqrt(sum((effect - ones * sum(ones * effect) / sum(ones^2))^2) / sum(ones^2))
  }
  vapply(get_term_columns(model), compute_sd, 0)
}

# Returns a handle to a model that holds no training rows and reads only the columns of `terms`.
build_additive_model <- function(terms, intercept, link) {
  handle(list(terms = terms, intercept = intercept, link = link))
}

predict_additive_model <- function(model, data, row_count) {
  eta <- model$intercept + rowSums(compute_additive_effects(model$terms, data, row_count))
  make.link(model$link)$linkinv(eta + (data$.offset %||% 0))
}
