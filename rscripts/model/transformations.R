# The expressions, such as log(x), through which a term reads a numeric column.

# The values at `data` of each expression of the column `alias` in the term whose first coefficient
# has the index `term_start`. The list is empty if the term reads only the column itself.
evaluate_transformations <- function(model, term_start, alias, data) {
  code <- c(
    as.list(get_parametric_labels(model)),
    lapply(model$smooth, function(smooth) c(smooth$term, smooth$by))
  )[[match(term_start, get_term_starts(model))]]
  list_expressions <- function(node) {
    if (!alias %in% all.vars(node)) {
      return(list())
    }
    if (is.call(node) && deparse1(node[[1]]) %in% c(":", basis_functions)) {
      return(unlist(lapply(as.list(node)[-1], list_expressions)))
    }
    list(node)
  }
  expressions <- unique(unlist(lapply(str2expression(code), list_expressions)))
  if (!any(vapply(expressions, is.call, NA))) {
    return(list())
  }
  # A point outside an expression's domain gives NaN, which the caller handles.
  values <- suppressWarnings(lapply(expressions, eval, data, asNamespace("mgcv")))
  unname(lapply(Filter(is.numeric, values), as.numeric))
}
