# Searches among linear regressions, by leaps. `x` is standardized, with two or more columns.

# leaps computes incorrect sums of squares for collinear columns when ncol(x) > nrow(x). A ridge
# that is too small to affect any other choice makes the columns linearly independent.
run_regsubsets <- function(x, y, method, max_features) {
  ridge <- diag(1e-6 * sqrt(nrow(x)), ncol(x))
  colnames(x) <- seq_len(ncol(x))
  leaps::regsubsets(
    rbind(x, ridge), c(scale(y), numeric(ncol(x))),
    method = method, nvmax = max_features
  )
}

# Returns the column indices in order of addition (forward) or in reverse order of removal.
find_stepwise_order <- function(x, y, method) {
  search <- run_regsubsets(x, y, method, ncol(x))
  as.integer(search$xnames[search$vorder[-1]])
}

# Returns the subset of each size that sequential replacement finds.
find_replacement_subsets <- function(x, y, max_features) {
  is_selected <- summary(run_regsubsets(x, y, "seqrep", max_features), matrix = FALSE)$which[, -1]
  lapply(seq_len(nrow(is_selected)), function(size) which(is_selected[size, ]))
}
