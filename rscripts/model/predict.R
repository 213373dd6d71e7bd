# Prediction at new rows. predict.gam() also serves models from bam(), whose own method discretizes,
# so that a row's prediction would depend on the other rows.

# Rows are predicted in chunks whose design has about this many cells, to bound memory.
max_chunk_cells <- 1e6
# The smooths that tests/parity/test_shortcuts.py verifies in a direct design.
direct_design_smooths <- c(
  "tprs.smooth", "ts.smooth", "piecewise.smooth", "cr.smooth", "cs.smooth", "cyclic.smooth",
  "pspline.smooth", "tensor.smooth", "t2.smooth", "random.effect", "fs.interaction"
)

# The extra column keeps predict.gam() from dropping the rows of a frame without columns.
make_prediction_frame <- function(data, n_rows) {
  make_data_frame(c(data, list(.row = seq_len(n_rows))))
}

# The response of a selection's inner fit, as a matrix with `n_rows` rows. An estimator's predict()
# uses gamr/prediction/ instead.
predict_model <- function(model, data, n_rows) {
  eta <- predict_links(model, data, n_rows)
  matrix(apply_inverse_link(model, eta, data$.family_index), n_rows)
}

# The linear predictors, one in each column.
predict_links <- function(model, data, n_rows) {
  chunks <- lapply(split_design_rows(model, n_rows), function(rows) {
    compute_links(model, take_rows(data, rows), length(rows))
  })
  do.call(rbind, chunks)
}

# As predict_links(), from the design of all `n_rows` rows at once.
compute_links <- function(model, data, n_rows) {
  parts <- compute_design_rows(model, data, n_rows)
  do.call(cbind, Map(function(columns, offset) {
    parts$design[, columns, drop = FALSE] %*% model$coefficients[columns] + offset
  }, get_predictor_columns(model), parts$offsets))
}

# The allow-list: whether `model` has one link, an intercept, untransformed columns, smooths in
# `direct_design_smooths`, and nothing else. A smooth with `xt` can have an offset of its own.
supports_direct_design <- function(model, data) {
  parametric <- attributes(model$pterms)
  unsupported <- c(parametric$offset, model$Xcentre, model$family$predict)
  for (smooth in model$smooth) unsupported <- c(unsupported, smooth$xt)
  classes <- vapply(model$smooth, function(smooth) class(smooth)[1], "")
  is.null(unsupported) && !is.list(model$formula) && parametric$intercept == 1 &&
    all(classes %in% direct_design_smooths) &&
    all(parametric$term.labels %in% names(Filter(Negate(is.matrix), data))) &&
    identical(lapply(data, attr, "levels"), get_column_levels(model, names(data)))
}

# Whether `data` has a vector for the matrix of a parametric term, as the grid of a smooth of that
# matrix does. predict.gam() rejects such data, even if it excludes the parametric term.
has_matrix_elements <- function(model, data) {
  aliases <- intersect(names(Filter(is.matrix, model$var.summary)), names(data))
  !all(vapply(data[aliases], is.matrix, NA))
}

# The design of predict.gam(), without the model frames that dominate the time for few rows.
compute_direct_design <- function(model, data, n_rows, exclude = NULL) {
  design <- matrix(0, n_rows, length(model$coefficients))
  design[, 1] <- 1
  labels <- attr(model$pterms, "term.labels")
  for (i in which(!labels %in% exclude)) {
    x <- data[[labels[i]]]
    # The contrasts that every call from Python sets.
    contrasts <- if (is.ordered(x)) contr.poly else contr.treatment
    if (is.factor(x)) x <- contrasts(nlevels(x))[unclass(x), ]
    design[, which(model$assign == i)] <- x
  }
  for (smooth in model$smooth) {
    if (smooth$label %in% exclude) next
    design[, smooth$first.para:smooth$last.para] <- mgcv::PredictMat(smooth, data, n_rows)
  }
  design
}

use_piecewise_bases <- function(model) {
  model$smooth <- lapply(model$smooth, use_piecewise_basis)
  model
}

# The design and the offset of each linear predictor. Given `term_start`, the index of one term's
# first coefficient, the columns of the other smooths are zero, to save time.
compute_design_rows <- function(model, data, n_rows, term_start = NULL) {
  if (has_new_levels(data)) {
    result <- compute_design_rows(model, replace_new_levels(data), n_rows, term_start)
    result$design <- clear_new_levels(result$design, model, data)
    return(result)
  }
  labels <- get_smooth_labels(model)
  starts <- vapply(model$smooth, `[[`, 0, "first.para")
  excluded <- if (!is.null(term_start)) setdiff(labels, labels[starts == term_start])
  excluded <- c(excluded, model$excluded_terms)
  model <- use_piecewise_bases(model)
  is_elementwise <- has_matrix_elements(model, data)
  if (is_elementwise) excluded <- c(excluded, attr(model$pterms, "term.labels"))
  if (is_elementwise || supports_direct_design(model, data)) {
    design <- compute_direct_design(model, data, n_rows, excluded)
    return(list(design = design, offsets = list(numeric(n_rows))))
  }
  result <- compute_plain_design(model, data, n_rows, excluded)
  if (is.null(term_start) && !is.null(fixed <- compute_term_offsets(model, data, n_rows))) {
    sums <- sum_offsets_by_predictor(model, fixed)
    result$offsets <- lapply(seq_along(result$offsets), function(i) result$offsets[[i]] + sums[, i])
  }
  result
}

# As model.matrix(model). It has all terms, whichever a prediction omits.
compute_training_design <- function(model) {
  model$excluded_terms <- NULL
  compute_design_rows(model, get_training_inputs(model), nrow(model$model))$design
}

# The design and the formulas' offsets from predict.gam(), which may skip the smooths in `excluded`.
compute_plain_design <- function(model, data, n_rows, excluded) {
  # With `exclude`, predict.gam() warns about a linear predictor that has no parametric columns.
  if (is.list(model$formula) && any(model$nsdf == 0)) excluded <- NULL
  design <- mgcv::predict.gam(
    model, make_prediction_frame(data, n_rows),
    type = "lpmatrix", exclude = if (length(excluded)) excluded
  )
  design[, find_term_columns(model, model$excluded_terms)] <- 0
  offsets <- attr(design, "model.offset")
  if (!is.list(offsets)) offsets <- list(offsets)
  offsets <- lapply(seq_along(get_predictor_columns(model)), function(i) {
    rep_len(if (i > length(offsets) || is.null(offsets[[i]])) 0 else offsets[[i]], n_rows)
  })
  list(design = matrix(design, n_rows), offsets = offsets)
}

split_design_rows <- function(model, n_rows) {
  split(seq_len(n_rows), (seq_len(n_rows) * length(model$coefficients)) %/% max_chunk_cells)
}
