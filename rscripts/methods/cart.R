# Classification and regression trees, by rpart.

fit_cart <- function(data, y, is_binary) {
  data$.y <- if (is_binary) factor(y) else y
  # rpart's own cross-validation and competing splits are only reported, and do not affect the tree.
  tree <- rpart::rpart(
    as.formula(".y ~ .", baseenv()), list2DF(data),
    na.action = na.pass, y = FALSE, xval = 0, maxcompete = 0
  )
  tree$where <- NULL
  split_columns <- intersect(names(tree$variable.importance), tree$frame$var)
  list(tree = handle(tree), split_columns = as.character(split_columns))
}

predict_cart <- function(tree, data, row_count) {
  # predict() requires every column, including those that no split reads.
  data[setdiff(attr(tree$terms, "term.labels"), names(data))] <- list(rep(NA_real_, row_count))
  tree$terms <- structure(tree$terms, dataClasses = NULL)
  attr(tree, "xlevels") <- Filter(length, lapply(data, levels))
  loadNamespace("rpart")
  predicted <- predict(tree, list2DF(data))
  unname(if (is.matrix(predicted)) predicted[, "1"] else predicted)
}
