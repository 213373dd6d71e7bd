# Predictions for new levels of random effects. Python sends such a level as NA, and it gets the
# population effect: each term that reads it is 0 in that row.

# The factors of each random effect, by label. A tensor product can have one as a margin.
list_random_factors <- function(model) {
  frame <- get_frame_template(model)
  find_factors <- function(smooth) {
    variables <- if (inherits(smooth, "random.effect")) {
      smooth$term
    } else if (inherits(smooth, "fs.interaction")) {
      smooth$fterm
    } else if (is.list(smooth$margin)) {
      unlist(lapply(smooth$margin, find_factors))
    }
    Filter(function(name) is.factor(frame[[name]]), variables)
  }
  Filter(length, setNames(lapply(model$smooth, find_factors), get_smooth_labels(model)))
}

list_random_effect_labels <- function(model) as.character(names(list_random_factors(model)))

# The factors that only random effects read. Any other term has no value for a new level.
list_random_only_factors <- function(model) {
  factors <- list_random_factors(model)
  fixed <- lapply(model$smooth, function(smooth) {
    list_variables(c(setdiff(c(smooth$term, smooth$fterm), factors[[smooth$label]]), smooth$by))
  })
  parametric <- lapply(c(model$pterms), all.vars)
  as.character(setdiff(unlist(factors), unlist(c(fixed, parametric))))
}

has_new_levels <- function(data) any(vapply(data, function(x) is.factor(x) && anyNA(x), TRUE))

# predict.gam() would return NA for the whole row of a missing level.
replace_new_levels <- function(data) {
  lapply(data, function(x) if (is.factor(x)) replace(x, is.na(x), levels(x)[1]) else x)
}

# For each random effect, by label, whether each row of `data` has a new level of it.
find_new_levels <- function(model, data) {
  find_rows <- function(x) rowSums(as.matrix(is.na(x))) > 0
  lapply(list_random_factors(model), function(names) Reduce(`|`, lapply(data[names], find_rows)))
}

# Sets to 0 the cells of `design`, the design of replace_new_levels(data), that have a new level.
clear_new_levels <- function(design, model, data) {
  masks <- find_new_levels(model, data)
  for (smooth in model$smooth) {
    design[masks[[smooth$label]], smooth$first.para:smooth$last.para] <- 0
  }
  design
}

# Calls `predict_rows(data, n_rows, exclude)` on each set of rows that has new levels of the same
# terms. It returns a matrix or a nested list of matrices, whose rows are put back in order.
predict_by_new_levels <- function(model, data, predict_rows) {
  masks <- find_new_levels(model, data)
  groups <- unname(split(seq_along(masks[[1]]), do.call(paste, unname(masks))))
  data <- replace_new_levels(data)
  parts <- lapply(groups, function(rows) {
    exclude <- names(Filter(function(mask) mask[rows[1]], masks))
    predict_rows(take_rows(data, rows), length(rows), if (length(exclude)) exclude)
  })
  bind_rows <- function(...) {
    if (is.list(..1)) Map(bind_rows, ...) else rbind(...)[order(unlist(groups)), , drop = FALSE]
  }
  do.call(bind_rows, parts)
}
