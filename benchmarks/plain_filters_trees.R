# rpart, ranger and mRMRe called directly, for filter_tree_speed.py.
#
# Rscript plain_filters_trees.R DATA.csv N_TREES COUNT
#
# The target is the last column. Each line of input names a method, and is answered by its seconds.

arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
data[] <- lapply(data, as.double)
names(data)[ncol(data)] <- "y"
n_trees <- as.integer(arguments[2])
count <- as.integer(arguments[3])

fit_forest <- function(rows, features, ranks = FALSE) {
  ranger::ranger(
    x = data[rows, features, drop = FALSE], y = data$y[rows], num.trees = n_trees, seed = 1,
    importance = if (ranks) "permutation" else "none", oob.error = ranks, num.threads = 1,
    respect.unordered.factors = "order", verbose = FALSE
  )
}

rank_features <- function(full) names(sort(full$variable.importance, decreasing = TRUE))

eliminate_features <- function() {
  features <- setdiff(names(data), "y")
  fold <- sample(rep_len(1:5, nrow(data)))
  losses <- sapply(1:5, function(k) {
    full <- fit_forest(fold != k, features, ranks = TRUE)
    test <- data[fold == k, ]
    sapply(seq_along(features), function(size) {
      top <- rank_features(full)[1:size]
      model <- if (size == length(features)) full else fit_forest(fold != k, top)
      mean((test$y - predict(model, test, num.threads = 1)$predictions)^2)
    })
  })
  size <- which.min(rowMeans(losses))
  full <- fit_forest(TRUE, features, ranks = TRUE)
  if (size == length(features)) full else fit_forest(TRUE, rank_features(full)[1:size])
}

methods <- list(
  CART = function() rpart::rpart(y ~ ., data, xval = 0, maxcompete = 0),
  RandomForestRFE = eliminate_features,
  MRMR = function() {
    mRMRe::set.thread.count(1)
    mRMRe::solutions(mRMRe::mRMR.classic(
      data = mRMRe::mRMR.data(data = data), target_indices = ncol(data), feature_count = count
    ))
  }
)

set.seed(1)
input <- file("stdin", "r")
while (length(name <- readLines(input, 1))) {
  start <- Sys.time()
  methods[[name]]()
  cat(as.double(Sys.time() - start, units = "secs"), "\n")
  flush(stdout())
}
