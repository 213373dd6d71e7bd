# Faster replacements for the steps of a discrete bam() fit that read every row.

make_discrete_bam <- function() {
  overrides <- list(
    compress.df = discretize_columns, quantile = compute_summary_quantile,
    bgam.fitd = estimate_discrete
  )
  override_mgcv(c("bam", "discrete.mf", "variable.summary"), overrides)$bam
}

# As bgam.fitd().
estimate_discrete <- function(setup, ...) {
  family <- setup$family
  functions <- if (is_log_link_nb_family(family)) make_count_summations(family, setup$y, setup$w)
  setup$family[names(functions)] <- functions
  # Each product with the design evaluates `kd - 1L`, which has an element for each row and term.
  zero_based <- setup$kd - 1L
  class(setup$kd) <- "discrete_index"
  overrides <- list(`-.discrete_index` = function(index, offset) {
    if (identical(offset, 1L)) zero_based else unclass(index) - offset
  })
  if (length(functions)) overrides$dDeta <- differentiate_count_deviance
  scope <- override_mgcv(c("bgam.fitd", "XWXd", "XWyd", "Xbd"), overrides)
  model <- with_interpreter_settings(scope$bgam.fitd(setup, ...))
  model$family[names(functions)] <- family[names(functions)]
  model
}

# Returns the result of compress.df(), which sorts and hashes a numeric column even where it then
# rounds the column to a grid of `m` values. It draws the same random numbers.
discretize_columns <- function(dat, m = NULL) {
  grid_size <- m %||% 1000
  x <- if (is.data.frame(dat) && ncol(dat) == 1) dat[[1]]
  if (!is.numeric(x) || !is.null(attributes(x)) || !has_more_values(x, grid_size)) {
    return(mgcv:::compress.df(dat, m))
  }
  grid <- seq(min(x), max(x), length.out = grid_size)
  if (grid_size < 2 || is.unsorted(grid, strictly = TRUE)) {
    return(mgcv:::compress.df(dat, m))
  }
  # Adding 2^52 rounds half to even, as round() does in several times as long.
  cells <- as.integer((x - grid[1]) / (grid[2] - grid[1]) + 2^52 - (2^52 - 1))
  occupied <- which(tabulate(cells, grid_size) > 0)
  permutation <- sample.int(length(occupied))
  values <- replace(numeric(length(occupied)), permutation, grid[occupied])
  index <- replace(integer(grid_size), occupied, permutation)[cells]
  structure(list2DF(setNames(list(values), names(dat))), index = index)
}

# Whether `x` has more than `count` distinct values. Its first elements usually suffice to tell.
has_more_values <- function(x, count) {
  length(unique(utils::head(x, 2 * count))) > count || length(unique(x)) > count
}

# quantile() for variable.summary(), which requests the median of type 3: an order statistic.
compute_summary_quantile <- function(x, probs, type, ...) {
  if (probs != 0.5 || type != 3 || length(x) < 2 || anyNA(x)) {
    return(quantile(x, probs, type = type, ...))
  }
  rank <- round(length(x) / 2)
  sort.int(x, partial = rank)[rank]
}
