# The average effect of a term over the training rows.

# The column means of the training design. NULL if the model has neither them nor its rows.
compute_design_means <- function(model) {
  # The cmX of bam(discrete = TRUE) has the means of its discretized frame, not of the rows.
  if (!inherits(model, "bam") || isTRUE(model$has_exact_means)) {
    # mvn() has further coefficients, for its covariance.
    return(c(unname(model$cmX), numeric(max(length(model$coefficients) - length(model$cmX), 0))))
  }
  n_rows <- nrow(.subset2(model, "model"))
  if (n_rows == 0) {
    return(NULL)
  }
  data <- get_training_inputs(model)
  sums <- lapply(split_design_rows(model, n_rows), function(rows) {
    colSums(compute_design_rows(model, take_rows(data, rows), length(rows))$design)
  })
  as.vector(Reduce(`+`, sums)) / n_rows
}

# Each term's mean over the training rows. Without `design_means`, from the model's own cmX.
compute_term_means <- function(model, design_means) {
  effects <- (design_means %||% model$cmX) * model$coefficients
  vapply(get_term_columns(model), function(columns) sum(effects[columns]), 0)
}
