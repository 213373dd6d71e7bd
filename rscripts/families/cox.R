# The Cox model. Its response is the time, or a matrix of time and stratum, and its prior weights
# are the event indicator. It has no intercept, and predicts its linear predictor.

is_cox_family <- function(family) identical(family$family, "Cox PH")

# The partial likelihood does not depend on a constant in the linear predictor, but mgcv overflows
# on a large one, as from a linear term of calendar years. Returns `family` without that constant.
centre_cox_likelihood <- function(family) {
  uncentred <- family$ll
  family$ll <- function(y, design, coef, wt, family, offset = NULL, ...) {
    uncentred(y, design, coef, wt, family, offset - mean(design %*% coef + offset), ...)
  }
  # A saved model would otherwise contain every function of this environment.
  environment(family$ll) <- list2env(mget("uncentred"), parent = baseenv())
  family
}

# Calls `compute(time, event, eta)` on the rows of each stratum of `response`, in descending order
# of time. Returns its values in the original order of the rows.
apply_by_stratum <- function(compute, response, event, eta) {
  time <- as.numeric(get_cox_times(response))
  strata <- get_cox_strata(response)
  sorted <- order(time, decreasing = TRUE)
  values <- numeric(length(time))
  for (rows in split(sorted, match(strata, unique(strata))[sorted])) {
    values[rows] <- compute(time[rows], event[rows], eta[rows])
  }
  values
}

# For each row, the sum of `values` over the rows whose time is not earlier. `time` is descending.
sum_over_risk_sets <- function(time, values) cumsum(values)[findInterval(-time, -time)]

# Each row's term of the log partial likelihood at `eta`, with Breslow's ties, as in mgcv.
compute_cox_log_likelihoods <- function(time, event, eta) {
  eta <- eta - max(eta)
  replace(eta - log(sum_over_risk_sets(time, exp(eta))), event <= 0, 0)
}

# Each row's cumulative hazard at its own time, from Breslow's estimate at `eta`.
compute_expected_events <- function(time, event, eta) {
  risk <- exp(eta - max(eta))
  jumps <- replace(1 / sum_over_risk_sets(time, risk), event <= 0, 0)
  risk * rev(sum_over_risk_sets(-rev(time), rev(jumps)))
}

get_cox_times <- function(model) as.matrix(model$y)[, 1]

get_cox_strata <- function(model) {
  if (is.matrix(model$y)) model$y[, 2] else numeric(length(model$y))
}

# Recomputes the survival probabilities of the training rows, and the deviances that follow from
# them. With strata, mgcv 1.9.4 reads those of every stratum from the hazard of the last one.
correct_cox_fit <- function(model) {
  compute_survival <- function(eta) {
    exp(-apply_by_stratum(compute_expected_events, model, model$prior.weights, eta))
  }
  sum_squared_residuals <- function(survival) {
    model$fitted.values <- survival
    sum(model$family$residuals(model, "deviance")^2)
  }
  model$fitted.values <- compute_survival(as.vector(model$linear.predictors))
  model$residuals <- model$family$residuals(model, "deviance")
  model$deviance <- sum(model$residuals^2)
  model$null.deviance <- sum_squared_residuals(compute_survival(numeric(NROW(model$y))))
  model
}

# The result of the family's hazard(), with `centre` subtracted from the linear predictor so that
# it cannot overflow. `rows` is the order in which that function needs the training rows.
compute_cox_hazard <- function(model) {
  # The baseline belongs to the fit, whichever terms a prediction omits.
  model$excluded_terms <- NULL
  time <- get_cox_times(model)
  strata <- get_cox_strata(model)
  rows <- order(strata, time, decreasing = TRUE)
  data <- get_training_inputs(model)
  training <- compute_design_rows(model, data, length(time))
  centre <- mean(model$linear.predictors)
  y <- if (any(strata != strata[1])) cbind(time, strata)[rows, ] else time[rows]
  hazard <- model$family$hazard(
    y, training$design[rows, , drop = FALSE], model$coefficients, model$prior.weights[rows],
    training$offsets[[1]][rows] - centre
  )
  hazard$tr.strat <- hazard$tr.strat %||% rep(strata[1], hazard$nt)
  c(hazard, list(centre = centre, rows = rows))
}

# The cumulative hazard at each distinct time of each stratum, at the linear predictor `centre`. Its
# `variance` and its `gradient` by the coefficients are absent from the `baseline` of format 1.
get_baseline_hazard <- function(model) {
  if (!is.null(model[["baseline"]])) {
    return(model[["baseline"]])
  }
  hazard <- compute_cox_hazard(model)
  list(
    time = hazard$tr, stratum = hazard$tr.strat, hazard = hazard$h, centre = hazard$centre,
    variance = hazard$q, gradient = t(hazard$a)
  )
}

# The family's `data`, which mgcv's predictions and residuals read, in the units of the columns.
# That of the fit is in the units of any standardized columns.
compute_cox_family_data <- function(model) {
  hazard <- compute_cox_hazard(model)
  restore_order <- function(values) values[order(hazard$rows), , drop = FALSE]
  hazard[c("Rs", "Rc")] <- lapply(hazard[c("Rs", "Rc")], restore_order)
  multiplier <- exp(-hazard$centre)
  hazard[c("h", "a", "q")] <- Map(`*`, hazard[c("h", "a", "q")], multiplier^c(1, 1, 2))
  hazard
}

# mgcv's "schoenfeld" or "score" residuals, with one column for each coefficient.
compute_cox_residual_matrix <- function(model, type) {
  model$family$data <- compute_cox_family_data(model)
  matrix(model$family$residuals(model, type), NROW(model$y))
}

# mgcv fails on a design without columns, and does not terminate on one of constant columns.
check_cox_design <- function(design) {
  if (!any(t(design) != design[1, ])) {
    stop_validation("A Cox model has no intercept, so it needs a term that varies. Add one.")
  }
}

# As get_training_fit(), with the event indicator as the target, and its expected value.
get_cox_training_fit <- function(model) {
  list(
    y = as.numeric(model$prior.weights),
    link = as.matrix(model$linear.predictors),
    expected_events = -log(model$fitted.values)
  )
}
