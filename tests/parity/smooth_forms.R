# Fits smooths in plain mgcv, and writes each model and its predict.gam() terms to a directory.
# Arguments: the directory, then pairs of a fitter and the right side of a formula.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
cases <- matrix(arguments[-1], 2)

simulate_rows <- function(n) {
  rows <- data.frame(
    x = runif(n), z = rnorm(n), w = runif(n, -3, 5), skewed = exp(2 * rnorm(n)),
    few = sample(0:8, n, TRUE) + 0, time = 1.7e9 + 500 * runif(n), tiny = 1e-6 * runif(n),
    latitude = runif(n, -80, 80), longitude = runif(n, -180, 180),
    g = factor(sample(letters[1:4], n, TRUE)), h = factor(sample(c("u", "v", "w"), n, TRUE))
  )
  rows$o <- ordered(rows$h)
  rows$lags <- matrix(runif(3 * n), n)
  rows$loads <- matrix(rnorm(3 * n), n)
  rows
}

simulate_target <- function(rows) {
  curves <- sin(6 * rows$x) * (1 + as.integer(rows$g) / 4) + cos(rows$z) * (1 + rows$x) +
    sin(rows$w) + log1p(rows$skewed) + sin(rows$few) + sin(rows$time / 80) + sin(5e6 * rows$tiny)
  curves + as.integer(rows$h) + sin(rows$latitude / 40) + cos(rows$longitude * pi / 180) +
    rowSums(rows$loads * rows$lags^2) / 3 + rnorm(nrow(rows), sd = 0.1)
}

# Moves each numeric value away from the range of its column, by up to 10 times its width.
move_outside <- function(rows) {
  for (name in setdiff(names(Filter(is.numeric, rows)), c("latitude", "longitude"))) {
    limits <- range(rows[[name]])
    distances <- diff(limits) * 10^runif(length(rows[[name]]), -3, 1)
    is_below <- runif(length(distances)) < 0.5 & name != "skewed"
    rows[[name]][] <- ifelse(is_below, limits[1] - distances, limits[2] + distances)
  }
  rows
}

set.seed(1)
# With 145 rows, the quantiles that a cubic spline takes as knots are values of rows.
training <- simulate_rows(145)
training$y <- simulate_target(training)
inside <- rbind(training[1:100, names(training) != "y"], simulate_rows(100))
new_rows <- rbind(inside, move_outside(inside[1:100, ]))
neighbors <- list(a = 2, b = c(1, 3), c = c(2, 4), d = 3)
boundary <- list(list(x = c(-20, 20, 20, -20), z = c(-99, -99, 99, 99)))
fitters <- list(
  gam = gam, scasm = scasm, bam = bam,
  discrete = function(...) bam(..., discrete = TRUE),
  soap = function(...) gam(..., knots = list(x = c(0.2, 0.8, 3), z = c(-1, 2, 5)))
)
for (i in seq_len(ncol(cases))) {
  formula <- as.formula(paste("y ~", cases[2, i]))
  model <- suppressWarnings(fitters[[cases[1, i]]](formula, data = training))
  design <- predict.gam(model, new_rows, type = "lpmatrix")
  terms <- vapply(model$smooth, function(smooth) {
    columns <- smooth$first.para:smooth$last.para
    c(design[, columns, drop = FALSE] %*% coef(model)[columns])
  }, numeric(nrow(new_rows)))
  names <- setdiff(unlist(lapply(model$smooth, `[`, c("term", "by"))), "NA")
  variables <- lapply(setNames(nm = names), function(name) {
    values <- eval(str2lang(name), new_rows)
    if (is.factor(values)) as.integer(values) - 1L else values
  })
  case <- list(
    model = list(.handle = model), new_rows = list(.handle = new_rows), variables = variables,
    terms = terms, design = unname(design[, ]),
    training_values = unlist(lapply(Filter(is.numeric, training), function(x) {
      setdiff(x, range(x))
    }), use.names = FALSE)
  )
  writeBin(serialize(case, NULL), file.path(arguments[1], i))
}
