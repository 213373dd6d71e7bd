# What the tables and plots of partial effects need to know about a term.

find_smooth <- function(model, term_start) {
  Find(function(smooth) smooth$first.para == term_start, model$smooth)
}

# The basis size along each column of a tensor product, by alias. NULL for any other term.
get_margin_sizes <- function(model, term_start) {
  sizes <- lapply(find_smooth(model, term_start)[["margin"]], function(margin) {
    aliases <- list_variables(margin$term)
    setNames(rep(list(margin$bs.dim^(1 / length(margin$term))), length(aliases)), aliases)
  })
  unlist(sizes, recursive = FALSE)
}

# The factor by which plot.gam(seWithMean = TRUE) scales the column means of the design for a
# smooth. It is 0 for a smooth without a centring constraint, whose band that option leaves as is.
get_mean_weight <- function(model, term_start) {
  smooth <- find_smooth(model, term_start)
  if (isTRUE(attr(smooth, "nCons") > 0)) 1 / (smooth$meanL1 %||% 1) else 0
}
