# Every smooth is a weighted sum of the products of a few simple bases, with one column from each.
# These functions undo mgcv's constraints and reparameterizations to find the bases and weights.

# Returns `bases`, the array of `weights` with one dimension for each basis, and a `constant`.
# A basis is a smooth without margins, or has the class "factor.basis" or "linear.basis".
# `coefficients` are those of the whole model.
expand_smooth <- function(smooth, coefficients, frame) {
  coefficients <- matrix(coefficients[smooth$first.para:smooth$last.para])
  unconstrained <- remove_constraints(smooth, coefficients, frame)
  expansion <- expand_basis(smooth, unconstrained$weights, frame)
  sizes <- vapply(expansion$bases, count_basis_columns, 0, frame)
  list(
    bases = expansion$bases, weights = array(expansion$weights, sizes),
    constant = unconstrained$constant
  )
}

# Whether expand_smooth() applies to `smooth`. `frame` is the model frame, which may have no rows.
is_expandable <- function(smooth, frame) {
  if (is.list(smooth[["xt"]]) && isFALSE(smooth$xt$sumConv)) {
    return(FALSE)
  }
  switch(class(smooth)[1],
    tensor.smooth = ,
    t2.smooth = all(vapply(smooth$margin, is_expandable, NA, frame)),
    fs.interaction = ,
    sz.interaction = is_expandable(get_base_smooth(smooth), frame),
    random.effect = TRUE,
    mrf.smooth = is.factor(frame[[smooth$term]]),
    inherits(smooth, c(radial_classes, cubic_spline_classes, b_spline_classes))
  )
}

# The smooth that an "fs" or "sz" `smooth` repeats for each level.
get_base_smooth <- function(smooth) {
  smooth[c("bs.dim", "term")] <- smooth$base[c("bs.dim", "term")]
  smooth$dim <- length(smooth$term)
  structure(smooth, class = smooth$base$bs)
}

# The basis of one variable: an indicator for each of `levels`, or without them the variable itself.
create_variable_basis <- function(term, levels) {
  class <- if (is.null(levels)) "linear.basis" else "factor.basis"
  structure(list(term = term, levels = levels), class = class)
}

# The column count of Predict.matrix(), which precedes the constraints.
count_basis_columns <- function(smooth, frame) {
  if (inherits(smooth, c("factor.basis", "linear.basis"))) {
    return(max(length(smooth$levels), 1))
  }
  if (inherits(smooth, "random.effect")) {
    return(prod(vapply(smooth$term, function(term) max(nlevels(frame[[term]]), 1), 0)))
  }
  # mgcv fails on a single row of a thin plate basis without a null space.
  rows <- lapply(setNames(nm = smooth$term), function(term) {
    levels <- levels(frame[[term]])
    rep(if (is.null(levels)) choose_valid_value(smooth, term) else factor(levels[1], levels), 2)
  })
  ncol(mgcv::Predict.matrix(smooth, rows))
}

# A value of `term` at which mgcv can evaluate `smooth`. It cannot extrapolate a step basis.
choose_valid_value <- function(smooth, term) {
  for (basis in c(list(smooth), smooth[["margin"]])) {
    if (inherits(basis, b_spline_classes) && basis$term == term) {
      return(median(basis$knots))
    }
  }
  0
}

# Converts `weights` of the columns of PredictMat() to those of the columns of Predict.matrix().
# bam()'s constraint also subtracts the column means, which gives the `constant`.
remove_constraints <- function(smooth, weights, frame) {
  is_constrained <- isTRUE(attr(smooth, "nCons") > 0) || !is.null(attr(smooth, "del.index"))
  if (!is_constrained && is.null(smooth[["diagRP"]])) {
    return(list(weights = weights, constant = 0))
  }
  rows <- seq_len(count_basis_columns(smooth, frame))
  smooth[c("term", "by")] <- list("row", "NA")
  class(smooth) <- "identity.smooth"
  values <- mgcv::PredictMat(smooth, list(row = c(0, rows)), length(rows) + 1) %*% weights
  list(weights = sweep(values[-1, , drop = FALSE], 2, values[1, ]), constant = values[1, ])
}

# A row of zeros above an identity matrix, on which PredictMat() shows its affine map.
predict_identity_basis <- function(object, data) rbind(0, diag(length(data$row) - 1))

# Converts the matrix `weights`, with a row for each column of Predict.matrix(), to one with a row
# for each product of the `bases`. The first basis varies fastest.
expand_basis <- function(smooth, weights, frame) {
  switch(class(smooth)[1],
    tensor.smooth = ,
    t2.smooth = expand_tensor_product(smooth, weights, frame),
    fs.interaction = list(
      bases = list(get_base_smooth(smooth), create_variable_basis(smooth$fterm, smooth$flev)),
      weights = matrix(smooth$P %*% matrix(weights, ncol(smooth$P)), ncol = ncol(weights))
    ),
    sz.interaction = list(
      bases = c(
        list(get_base_smooth(smooth)), rev(Map(create_variable_basis, smooth$fterm, smooth$flev))
      ),
      weights = weights
    ),
    random.effect = list(
      bases = lapply(attr(terms(smooth$form), "variables")[-1], function(variable) {
        term <- deparse1(variable)
        create_variable_basis(term, levels(frame[[term]]))
      }),
      weights = weights
    ),
    mrf.smooth = list(
      bases = list(create_variable_basis(smooth$term, levels(smooth$knots))),
      weights = if (is.null(smooth[["P"]])) weights else smooth$P %*% weights
    ),
    list(bases = list(smooth), weights = weights)
  )
}

expand_tensor_product <- function(smooth, weights, frame) {
  is_t2 <- inherits(smooth, "t2.smooth")
  margins <- smooth$margin
  is_centered <- if (is_t2) logical(length(margins)) else smooth$mc
  sizes <- vapply(seq_along(margins), function(i) {
    constraint_count <- if (is_centered[i]) max(attr(margins[[i]], "nCons"), 0) else 0
    count_basis_columns(margins[[i]], frame) - constraint_count
  }, 0)
  columns <- if (is_t2) find_t2_columns(smooth, sizes) else smooth$udrop %||% seq_len(prod(sizes))
  expanded <- matrix(0, prod(sizes), ncol(weights))
  expanded[columns, ] <- weights
  transforms <- smooth[[if (is_t2) "P" else "XP"]][seq_along(margins)]
  bases <- list()
  # Each transposition moves the dimension of the next margin to the front.
  for (i in rev(seq_along(margins))) {
    expanded <- matrix(expanded, sizes[i])
    if (!is.null(transforms[[i]])) expanded <- transforms[[i]] %*% expanded
    if (is_centered[i]) expanded <- remove_constraints(margins[[i]], expanded, frame)$weights
    margin <- expand_basis(margins[[i]], expanded, frame)
    bases <- c(bases, margin$bases)
    expanded <- t(margin$weights)
  }
  list(bases = bases, weights = t(matrix(expanded, ncol(weights))))
}

# The index of each column of a t2() in the Kronecker product of its margins of `sizes` columns.
find_t2_columns <- function(smooth, sizes) {
  build_design <- get("t2.model.matrix", asNamespace("mgcv"))
  ranks <- vapply(smooth$margin, `[[`, 0, "rank")
  columns <- 0
  for (i in seq_along(sizes)) {
    rows <- lapply(sizes, function(size) matrix(1, 1, size))
    rows[[i]][] <- seq_len(sizes[i])
    columns <- columns * sizes[i] + c(build_design(rows, ranks, smooth$full, smooth$ord)) - 1
  }
  columns + 1
}
