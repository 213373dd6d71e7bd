# Diagnostics of the R installation.

# Fits a small model to a noisy sine wave, and returns the maximum absolute error of the fit.
run_trial_fit <- function() {
  x <- seq(0, 2 * pi, length.out = 200)
  data <- list(x = x, y = with_seed(0, rnorm(length(x), sin(x), 0.02)))
  max(abs(fitted(mgcv::gam(y ~ s(x), data = data, method = "REML")) - sin(x)))
}

# Returns the versions of R and of those packages used by gamr that are installed.
get_installed_versions <- function() {
  packages <- c(
    "mgcv", "BMS", "BoomSpikeSlab", "glmnet", "leaps", "mboost", "quadprog", "ranger", "rpart",
    "qgam"
  )
  get_versions(Filter(function(name) nzchar(system.file(package = name)), packages))
}

# Returns the versions of R and of `packages`, as a named list of strings.
get_versions <- function(packages = "mgcv") {
  versions <- lapply(setNames(nm = packages), function(name) format(utils::packageVersion(name)))
  c(list(R = format(getRversion())), versions)
}
