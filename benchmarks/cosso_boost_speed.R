# mboost and cosso as their own users call them, in an R that is already running.

time_code <- function(code) system.time(code, gcFirst = FALSE)[["elapsed"]]

time_mboost <- function(data, y, folds, n_steps) {
  library(mboost) # gamboost() looks for its learners on the search path.
  terms <- sprintf("bbs(%s, df = 4)", names(data))
  seconds <- time_code({
    # No steps yet, so that the fit to all rows goes no further than it must.
    model <- mboost::gamboost(
      reformulate(terms, "y"), data.frame(data, y), control = mboost::boost_control(mstop = 0)
    )
    risk <- mboost::cvrisk(model, folds, grid = 0:n_steps, papply = lapply)
    model[mboost::mstop(risk)]
  })
  list(seconds = seconds, fitted = fitted(model))
}

time_cosso <- function(data, y, seed) {
  set.seed(seed)
  seconds <- time_code({
    fit <- cosso::cosso(do.call(cbind, data), y, family = "Gaussian", scale = TRUE)
    budget <- cosso::tune.cosso(fit, 5, plot.it = FALSE)$OptM
    # Only this fit, at the tuned budget, says which features were chosen.
    cosso::predict.cosso(fit, M = budget, type = "coefficients")
  })
  list(seconds = seconds, budget = budget)
}

# What source() returns to Python.
list(time_mboost = list(.handle = time_mboost), time_cosso = list(.handle = time_cosso))
