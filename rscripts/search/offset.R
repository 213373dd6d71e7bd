# The offsets of a base formula, which a search adds to its numeric offset.

# `text` is a compiled elementwise expression of the columns in `data`.
evaluate_offset <- function(text, data) {
  rep_len(as.double(eval(str2lang(text), data, asNamespace("mgcv"))), length(data[[1]]))
}
