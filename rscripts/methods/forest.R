# Random forests, by ranger.

# Enough random orders of a column's levels that no single one determines its importance.
level_order_count <- 10

fit_forest <- function(data, y, is_binary, seed, tree_count, compute_importance, keep_trees,
                       mtry = NULL) {
  # ranger compares sums of squares, which a target far from zero would reduce to rounding error.
  shift <- if (!is_binary && abs(mean(y)) > 1e4 * sd(y)) mean(y) else 0
  run_ranger <- function(data, tree_count, compute_importance, keep_trees, seed) {
    with_seed(seed, ranger::ranger(
      x = list2DF(data), y = if (is_binary) factor(y) else y - shift,
      probability = is_binary, num.trees = tree_count, mtry = mtry,
      importance = if (compute_importance) "permutation" else "none",
      oob.error = compute_importance, write.forest = keep_trees,
      respect.unordered.factors = "order", num.threads = 1, verbose = FALSE,
      # ranger treats seed = 0 as unseeded.
      seed = max(seed, 1)
    ))
  }
  would_leak <- compute_importance && any(vapply(data, is_ordered_by_target, NA))
  forest <- if (keep_trees || !would_leak) {
    run_ranger(data, tree_count, compute_importance && !would_leak, keep_trees, seed)
  }
  importance <- if (would_leak) {
    compute_shuffled_importance(run_ranger, data, tree_count, seed)
  } else {
    forest$variable.importance
  }
  list(forest = handle(list(trees = forest$forest, shift = shift)), importance = unname(importance))
}

# Whether ranger orders the levels of `column` by the target, in a way that changes its splits.
is_ordered_by_target <- function(column) !is.ordered(column) && nlevels(column) > 2

# ranger orders levels by the target of all rows, which leaks it to the out-of-bag rows. Here each
# batch of trees gets a random order instead.
compute_shuffled_importance <- function(run_ranger, data, tree_count, seed) {
  batch_sizes <- tabulate(rep_len(seq_len(level_order_count), tree_count))
  seeds <- with_seed(seed, sample.int(.Machine$integer.max, length(batch_sizes)))
  shuffle_levels <- function(column) {
    if (is_ordered_by_target(column)) sample.int(nlevels(column))[as.integer(column)] else column
  }
  sums <- Map(function(batch_size, seed) {
    shuffled <- with_seed(seed, lapply(data, shuffle_levels))
    batch_size * run_ranger(shuffled, batch_size, TRUE, FALSE, seed)$variable.importance
  }, batch_sizes, seeds)
  Reduce(`+`, sums) / tree_count
}

predict_forest <- function(forest, data) {
  loadNamespace("ranger")
  # Prediction is deterministic, but ranger would draw a seed from R's global generator.
  predicted <- with_seed(
    1, predict(forest$trees, list2DF(data), num.threads = 1, verbose = FALSE)$predictions
  )
  # A fold's training rows may lack a class, which then has no column of probabilities.
  if (is.matrix(predicted)) {
    drop(predicted %*% (colnames(predicted) == "1"))
  } else {
    predicted + forest$shift
  }
}
