# The data that the options of smooths refer to, such as the regions of a Markov random field and
# the boundary of a soap film. gamr/model/formula/objects.py prepares it.

# Python sends a matrix with labels as a list of `.matrix` and `.labels`, and a numbered name
# for each entry of a list that has none.
restore_objects <- function(value) {
  if (!is.list(value)) {
    return(value)
  }
  if (identical(names(value), c(".matrix", ".labels"))) {
    return(structure(value$.matrix, dimnames = rep(list(value$.labels), 2)))
  }
  if (!is.null(names(value))) names(value) <- sub("^[.]unnamed[0-9]+$", "", names(value))
  lapply(value, restore_objects)
}

# Without "niceNames", each label is written as a string.
deparse_objects <- function(objects) {
  control <- c("keepNA", "showAttributes", "digits17")
  lines <- deparse(restore_objects(objects), width.cutoff = 80, control = control)
  paste("objects <-", paste(trimws(lines, "right"), collapse = "\n  "))
}

deparse_constant <- function(value) deparse1(value, control = c("showAttributes", "digits17"))

# A model with objects keeps its unused levels, which are the regions without data.
uses_objects <- function(formula) "objects" %in% unlist(lapply(c(formula), all.names))

has_basis <- function(smooth, classes) {
  inherits(smooth, classes) || any(vapply(smooth[["margin"]], inherits, NA, classes))
}

is_soap_film <- function(smooth) has_basis(smooth, c("soap.film", "sf", "sw"))

# The polygons of a Markov random field by region, or the boundary loops of a soap film, each as a
# matrix of two columns. `term_start` is the index of the smooth's first coefficient.
get_term_outlines <- function(model, term_start) {
  smooth <- find_smooth(model, term_start)
  if (inherits(smooth, "mrf.smooth")) {
    return(smooth$xt$polys)
  }
  lapply(unname(smooth[["sd"]]$bnd), function(loop) cbind(loop$x, loop$y))
}

# The part of each term that has no coefficients, which a soap film with known boundary values has.
# Returns a matrix with a column for each term, or NULL if no term can have such a part.
compute_term_offsets <- function(model, data, n_rows) {
  if (length(smooths <- Filter(is_soap_film, model$smooth)) == 0) {
    return(NULL)
  }
  starts <- get_term_starts(model)
  offsets <- matrix(0, n_rows, length(starts), dimnames = list(NULL, starts))
  for (smooth in smooths) {
    if (smooth$label %in% model$excluded_terms) next
    offset <- attr(mgcv::PredictMat(smooth, data, n_rows), "offset")
    offsets[, starts == smooth$first.para] <- offset %||% 0
  }
  offsets
}

sum_offsets_by_predictor <- function(model, offsets) {
  is_in_predictor <- lapply(get_predictor_columns(model), `%in%`, x = colnames(offsets))
  offsets %*% do.call(cbind, is_in_predictor)
}

compute_term_offset <- function(model, data, n_rows, term_start) {
  compute_term_offsets(model, data, n_rows)[, as.character(term_start)]
}

# Whether each row of `data` is outside the boundary of a soap film that is not in `exclude`.
find_rows_outside_boundary <- function(model, data, n_rows, exclude = NULL) {
  exclude <- c(exclude, model$excluded_terms)
  is_checked <- function(smooth) is_soap_film(smooth) && !smooth$label %in% exclude
  masks <- lapply(Filter(is_checked, model$smooth), function(smooth) {
    is.na(rowSums(mgcv::PredictMat(smooth, data, n_rows)))
  })
  Reduce(`|`, masks, logical(n_rows))
}
