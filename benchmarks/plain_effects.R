# The calls of effects.py as an R user would write them with mgcv alone.

suppressMessages(library(mgcv))

compute_se <- function(gradient, model) sqrt(rowSums((gradient %*% vcov(model)) * gradient))

build_design <- function(model, rows) predict(model, rows, type = "lpmatrix")

average_difference <- function(model, high, low, distance = 1) {
  parts <- lapply(list(high, low), function(rows) {
    design <- build_design(model, rows)
    eta <- drop(design %*% coef(model))
    c(mean(model$family$linkinv(eta)), model$family$mu.eta(eta) %*% design / nrow(rows))
  })
  difference <- (parts[[1]] - parts[[2]]) / distance
  c(difference[1], compute_se(rbind(difference[-1]), model))
}

# The linear predictor along x1 with the other terms at their means, and its two bands.
compute_mean_bands <- function(model, data) {
  x1 <- seq(min(data$x1), max(data$x1), length.out = 100)
  design <- build_design(model, data.frame(x1, x2 = 0.5, x3 = 0.5, f = levels(data$f)[1]))
  is_averaged <- !startsWith(colnames(design), "s(x1)")
  design[, is_averaged] <- rep(model$cmX[is_averaged], each = length(x1))
  se <- compute_se(design, model)
  deviations <- abs(design %*% t(rmvn(10000, 0 * coef(model), vcov(model)))) / se
  multipliers <- c(qnorm(0.975), quantile(apply(deviations, 2, max), 0.95))
  drop(design %*% coef(model)) + outer(se, c(0, -multipliers, multipliers))
}

# The simulation-based tests of a Poisson model, with each replicate projected through the fit.
check_poisson_residuals <- function(model, time, count = 250) {
  mu <- fitted(model)
  y <- cbind(model$y, matrix(rpois(length(mu) * count, mu), length(mu)))
  ranks <- t(apply(y + runif(length(y)), 1, rank))
  scores <- qnorm((ranks - runif(length(y))) / ncol(y))
  pearson <- (y - mu) / sqrt(mu)
  design <- svd(sqrt(mu) * model.matrix(model) %*% mroot(vcov(model)))
  gains <- 1 - sqrt(pmax(1 - design$d^2, 0))
  shift <- cbind(0, design$u %*% (gains * crossprod(design$u, pearson[, -1])))
  scores <- scale(scores - rowMeans(scores * pearson) * shift)[order(time), ]
  statistics <- rbind(
    apply(scores, 2, function(z) max(abs(pnorm(sort(z)) - ppoints(length(z))))),
    colMeans((pearson - shift)^2),
    colSums((y == 0) + exp(-mu) * sqrt(mu) * shift),
    colMeans(scores[-1, ] * scores[-length(mu), ])
  )
  rowMeans(statistics >= statistics[, 1])
}

# Each function takes the model and its rows, and has the name of a call in effects.py.
plain_calls <- list(
  check_residuals = function(model, data) check_poisson_residuals(model, data$x3),
  response_effects = function(model, data) exp(compute_mean_bands(model, data)),
  effects_with_mean = compute_mean_bands,
  interval_excluding = function(model, data) {
    link <- predict(model, data, se.fit = TRUE, exclude = "s(x3)", unconditional = TRUE)
    exp(c(link$fit) + outer(c(link$se.fit), qnorm(c(0.5, 0.025, 0.975))))
  },
  contrasts_link = function(model, data) {
    design <- build_design(model, data) - build_design(model, transform(data, x1 = 0.5))
    cbind(design %*% coef(model), compute_se(design, model))
  },
  contrasts_difference = function(model, data) {
    designs <- lapply(list(data, transform(data, x1 = 0.5)), build_design, model = model)
    means <- lapply(designs, function(design) exp(drop(design %*% coef(model))))
    gradient <- means[[1]] * designs[[1]] - means[[2]] * designs[[2]]
    cbind(means[[1]] - means[[2]], compute_se(gradient, model))
  },
  marginal_effects = function(model, data) {
    slopes <- lapply(c("x1", "x2", "x3"), function(name) {
      shift_rows <- function(step) replace(data, name, data[[name]] + step)
      average_difference(model, shift_rows(1e-6), shift_rows(-1e-6), 2e-6)
    })
    differences <- lapply(levels(data$f)[-1], function(level) {
      average_difference(model, transform(data, f = level), transform(data, f = levels(f)[1]))
    })
    do.call(rbind, c(slopes, differences))
  },
  smooth_differences = function(model, data) {
    grid <- data.frame(x1 = 0.5, x2 = seq(min(data$x2), max(data$x2), length.out = 100), x3 = 0.5)
    combn(levels(data$f), 2, simplify = FALSE, function(pair) {
      design <- build_design(model, cbind(grid, f = pair[2])) -
        build_design(model, cbind(grid, f = pair[1]))
      se <- compute_se(design, model)
      deviations <- abs(design %*% t(rmvn(10000, 0 * coef(model), vcov(model)))) / se
      cbind(design %*% coef(model), se, quantile(apply(deviations, 2, max), 0.95) * se)
    })
  }
)

# For each call named on standard input, prints its CPU seconds and its seconds.
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
model <- gam(as.formula(commandArgs(TRUE)[2]), poisson, data, method = "REML")
requests <- file("stdin", "r")
while (length(name <- readLines(requests, 1))) {
  time <- system.time(plain_calls[[name]](model, data))
  cat(time[["user.self"]] + time[["sys.self"]], time[["elapsed"]], "\n")
  flush(stdout())
}
