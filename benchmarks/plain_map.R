# The map's algorithms that rest on R libraries, called in the ordinary way: the baseline against
# which the study is timed. Each takes a standardised matrix `x`, the target, each row's fold and
# the maximum feature count, and returns column numbers.

select_top <- function(scores, k) head(order(-scores), k)

select_top_positive <- function(scores, k) select_top(scores, min(k, sum(scores > 0)))

# The columns of each model on a leaps path, and the path's summary.
compute_subset_path <- function(x, y, method, max_size) {
  path <- summary(leaps::regsubsets(x, y, method = method, nvmax = max_size))
  path$models <- apply(path$which[, colnames(x)], 1, which, simplify = FALSE)
  path
}

select_by_aic <- function(method) {
  function(x, y, fold, k) {
    path <- compute_subset_path(x, y, method, k)
    path$models[[which.min(nrow(x) * log(path$rss / nrow(x)) + 2 * lengths(path$models))]]
  }
}

select_by_press <- function(method) {
  function(x, y, fold, k) {
    models <- compute_subset_path(x, y, method, ncol(x))$models
    fits <- lapply(models, function(columns) lm(y ~ x[, columns]))
    best <- which.min(sapply(fits, function(fit) sum(rstandard(fit, type = "predictive")^2)))
    models[[best]][select_top(abs(coef(summary(fits[[best]]))[-1, "t value"]), k)]
  }
}

select_by_replacement <- function(x, y, fold, k) {
  path <- compute_subset_path(x, y, "seqrep", k)
  path$models[[which.min(path$bic)]]
}

# The mean over folds of the mean squared error of each column of `forecast(train, test)`.
compute_cv_error <- function(y, fold, forecast) {
  errors <- lapply(unique(fold), function(f) {
    colMeans(as.matrix(forecast(fold != f, fold == f) - y[fold == f])^2)
  })
  colMeans(do.call(rbind, errors))
}

select_by_glmnet <- function(alphas, adaptive = FALSE) {
  fit <- function(x, y, ...) {
    weights <- rep(1, ncol(x))
    if (adaptive) {
      ridge <- glmnet::glmnet(x, y, alpha = 0, lambda = 0.1)
      weights <- pmin(1 / abs(coef(ridge)[-1]), 1e4)
    }
    glmnet::glmnet(x, y, penalty.factor = weights, ...)
  }
  function(x, y, fold, k) {
    best <- lapply(alphas, function(alpha) {
      path <- fit(x, y, alpha = alpha)
      error <- compute_cv_error(y, fold, function(train, test) {
        part <- fit(x[train, ], y[train], alpha = alpha, lambda = path$lambda)
        predict(part, x[test, , drop = FALSE], s = path$lambda)
      })
      error[path$df < 1 | path$df > k] <- Inf
      point <- if (any(is.finite(error))) which.min(error) else which.max(path$df > 0)
      list(error = error[point], beta = path$beta[, point])
    })
    select_top_positive(abs(best[[which.min(sapply(best, `[[`, "error"))]]$beta), k)
  }
}

select_by_boosting <- function(x, y, fold, k) {
  design <- cbind(intercept = 1, x)
  fit <- function(rows, nu) {
    mboost::glmboost(design[rows, ], y[rows], control = mboost::boost_control(mstop = 100, nu = nu))
  }
  nus <- c(0.01, 0.05, 0.1, 0.15, 0.2, 0.25)
  error <- compute_cv_error(y, fold, function(train, test) {
    do.call(cbind, lapply(nus, function(nu) predict(fit(train, nu), design[test, , drop = FALSE])))
  })
  select_top_positive(abs(coef(fit(TRUE, nus[which.min(error)]), which = "")[-1]), k)
}

select_by_bma <- function(x, y, fold, k) {
  fit <- BMS::bms(
    data.frame(y, x),
    burn = 10000, iter = 100000, mcmc = "rev.jump", mprior.size = k, user.int = FALSE
  )
  select_top_positive(coef(fit, order.by.pip = FALSE)[, "PIP"], k)
}

select_by_spike <- function(x, y, fold, k) {
  fit <- BoomSpikeSlab::lm.spike(y ~ x, niter = 5000, expected.model.size = k, ping = 0)
  select_top_positive(colMeans(fit$beta[-(1:500), -1] != 0), k)
}

select_by_jackknife <- function(method) {
  function(x, y, fold, k) {
    fit <- pls::mvr(
      y ~ x,
      ncomp = k, method = method, scale = TRUE, validation = "LOO", jackknife = TRUE
    )
    select_top(abs(drop(pls::jack.test(fit, ncomp = k)$tvalues)), k)
  }
}

select_by_forest <- function(x, y, fold, k) {
  fit <- ranger::ranger(
    x = x, y = y, num.trees = 500, mtry = max(1, ncol(x) %/% 3), min.node.size = 5,
    importance = "permutation", num.threads = 1
  )
  select_top(fit$variable.importance, k)
}

plain_algorithms <- list(
  "Forward AIC" = select_by_aic("forward"),
  "Backward AIC" = select_by_aic("backward"),
  "Forward LOOCV" = select_by_press("forward"),
  "Backward LOOCV" = select_by_press("backward"),
  "Sequential replacement" = select_by_replacement,
  "Lasso" = select_by_glmnet(1),
  "Elastic net" = select_by_glmnet(c(0.5, 0.75, 0.9)),
  "Adaptive lasso" = select_by_glmnet(1, adaptive = TRUE),
  "Gradient boosting" = select_by_boosting,
  "BMA" = select_by_bma,
  "Spike and slab" = select_by_spike,
  "PCR" = select_by_jackknife("svdpc"),
  "PLSR" = select_by_jackknife("kernelpls"),
  "Random forest" = select_by_forest
)

# For each algorithm by name: `selection`, its column numbers, and `seconds`, the time that passed.
run_plain_resample <- function(x, y, fold, k, algorithms = plain_algorithms) {
  x <- as.matrix(x)
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  lapply(algorithms, function(algorithm) {
    timing <- system.time(selection <- algorithm(x, y, fold, k), gcFirst = FALSE)
    list(selection = unname(selection), seconds = timing[["elapsed"]])
  })
}
