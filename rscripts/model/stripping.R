# Removal of the training rows from a model that must still predict, with standard errors.

# An allow-list, so that a per-row field that a later mgcv adds is also removed. `bs` has the
# bootstrap coefficients of scasm().
rowless_model_fields <- c(
  "coefficients", "smooth", "family", "formula", "pred.formula", "terms", "pterms", "nsdf",
  "assign", "contrasts", "xlevels", "Xcentre", "Vp", "Vc", "bs", "edf", "scale", "sig2",
  "scale.estimated", "reml.scale", "sp", "full.sp", "method", "optimizer"
)

strip_smooth_data <- function(smooth) {
  smooth[c("X", "Xb", "fac")] <- NULL
  # The knots can be solved from a penalty. gam.vcomp() reads only the number of penalties.
  if (length(smooth[["S"]])) smooth$S <- lapply(smooth[["S"]], function(penalty) matrix(0, 0, 0))
  if (is.list(smooth[["base"]])) smooth$base$S <- NULL
  # The environment of a random effect's formula is the frame of its constructor, with the data.
  if (!is.null(smooth[["form"]])) environment(smooth$form) <- asNamespace("mgcv")
  if (is.list(smooth$margin)) smooth$margin[] <- lapply(smooth$margin, strip_smooth_data)
  smooth
}

# An entry of `var.summary` has the median of a vector, or of each column of a parametric matrix.
remove_medians <- function(summary) {
  if (is.matrix(summary)) {
    summary[] <- 0
  } else if (is.numeric(summary) && length(summary) == 3) {
    summary[2] <- (summary[1] + summary[3]) / 2
  }
  summary
}

strip_family_data <- function(family) {
  # The `data` of a Cox model has the event times, and that of mvn() its estimated covariance.
  family$data <- if (is_multivariate_family(family)) family$data["R"]
  # With a formula for the variance, qgam() has a smoothness of the loss for each row.
  if (is.function(family$getCo) && length(family$getCo()) > 1) {
    family <- copy_family(family)
    family$putCo(mean(family$getCo()))
  }
  strip_family_index(family)
}

# Stops if ns() or bs() chose an interior knot, a quantile of its argument, that is a row's value.
check_quantile_knots <- function(model) {
  for (terms in c(model$pterms)) {
    written <- as.list(attr(terms, "variables"))[-1]
    evaluated <- as.list(attr(terms, "predvars"))[-1]
    for (i in seq_along(evaluated)) {
      if (!"knots" %in% setdiff(names(evaluated[[i]]), names(written[[i]]))) next
      values <- eval(evaluated[[i]][[2]], model$model, asNamespace("mgcv"))
      is_interior <- values > min(values, Inf) & values < max(values, -Inf)
      if (any(evaluated[[i]]$knots %in% values[is_interior])) {
        stop_validation(
          "A knot of ", deparse1(written[[i]]), " is the value of a training row, so the model ",
          "cannot be saved without it. Give the term its knots, or save the rows with ",
          "include_data=True (--include-data)."
        )
      }
    }
  }
}

# Returns the `model`, or a `validation_error`. `row_summaries` are the aggregates that Python's
# tables read instead of the rows.
strip_training_data <- function(model, row_summaries) {
  catch_validation_error({
    check_quantile_knots(model)
    design_means <- compute_design_means(model)
    model <- remove_knots(model)
    stripped <- unclass(model)[intersect(rowless_model_fields, names(model))]
    stripped$smooth <- lapply(model$smooth, strip_smooth_data)
    stripped$family <- strip_family_data(model$family)
    stripped$model <- get_frame_template(model)
    stripped$var.summary <- lapply(model$var.summary, remove_medians)
    stripped$outer.info <- if (!is.null(model$outer.info$hess)) model$outer.info["hess"]
    stripped$paraPen <- model$paraPen[c("sp", "full.sp.names")]
    stripped$cmX <- design_means %||% model$cmX
    stripped$has_exact_means <- !is.null(design_means)
    stripped$has_rates <- has_rate_target(model)
    stripped$row_summaries <- row_summaries
    list(model = handle(structure(stripped, class = class(model))))
  })
}
