# Four selection methods as an R user would write them. Each returns the names that it selects.

fit_plain_gam <- function(data, features, bs = "tp", ...) {
  k <- vapply(data[features], function(x) min(10, length(unique(x))), 0)
  formula <- reformulate(sprintf("s(%s, k = %d, bs = '%s')", features, k, bs), "y")
  mgcv::gam(formula, data = data, method = "REML", ...)
}

list_retained_features <- function(model, features) {
  edf <- vapply(model$smooth, function(s) sum(model$edf[s$first.para:s$last.para]), 0)
  features[edf >= 0.1]
}

plain_methods <- list(
  DoublePenalty = function(data, features, folds) {
    list_retained_features(fit_plain_gam(data, features, select = TRUE), features)
  },
  ShrinkageSmooth = function(data, features, folds) {
    list_retained_features(fit_plain_gam(data, features, bs = "ts"), features)
  },
  Stepwise = function(data, features, folds) {
    repeat {
      p_values <- summary(fit_plain_gam(data, features))$s.pv
      if (max(p_values) <= 0.05) {
        return(features)
      }
      features <- features[-which.max(p_values)]
    }
  },
  Garrote = function(data, features, folds) {
    fit_lasso <- function(terms, y) {
      glmnet::glmnet(terms, y, lambda = penalties, lower.limits = 0, standardize = FALSE)
    }
    terms <- predict(fit_plain_gam(data, features), type = "terms")
    max_penalty <- max(crossprod(terms, data$y - mean(data$y))) / nrow(data)
    penalties <- max_penalty * 10^seq(0, -4, length.out = 50)
    errors <- sapply(unique(folds), function(fold) {
      test <- data[folds == fold, ]
      model <- fit_plain_gam(data[folds != fold, ], features)
      fit <- fit_lasso(predict(model, type = "terms"), model$y)
      colMeans((test$y - predict(fit, predict(model, test, type = "terms")))^2)
    })
    features[fit_lasso(terms, data$y)$beta[, which.min(rowMeans(errors))] > 0]
  }
)

# For each method named on standard input, prints its CPU seconds, its seconds and its selection.
data <- read.csv(commandArgs(TRUE)[1])
names(data)[names(data) == commandArgs(TRUE)[2]] <- "y"
folds <- (seq_len(nrow(data)) - 1) %% 5
requests <- file("stdin", "r")
while (length(name <- readLines(requests, 1))) {
  time <- system.time(selected <- plain_methods[[name]](data, setdiff(names(data), "y"), folds))
  cat(time[["user.self"]] + time[["sys.self"]], time[["elapsed"]], selected, "\n")
  flush(stdout())
}
