# The estimates of a fit other than its coefficients.

# Returns NULL if mgcv has no correction for the estimated smoothing parameters.
get_unconditional_covariance <- function(model) {
  if (length(model$sp)) model[["Vc"]] else model$Vp
}

# `full.sp` has names only if it has more penalties than `sp`.
get_smoothing_parameters <- function(model) {
  values <- if (is.null(names(model$full.sp))) model$sp else model$full.sp
  list(labels = as.character(names(values)), values = as.double(values))
}

# Returns NULL for a family without theta. The getTheta() of negbin() has no argument.
get_family_theta <- function(model) {
  get_theta <- model$family$getTheta
  if (is.function(get_theta)) {
    as.double(if (length(formals(get_theta))) get_theta(TRUE) else get_theta())
  }
}

# gam.vcomp() returns a vector or a list, whose `vc` is a matrix only if it has intervals.
compute_variance_components <- function(model, level) {
  components <- unclass(mgcv::gam.vcomp(model, conf.lev = level))
  if (!is.list(components)) components <- list(vc = components)
  estimated <- components$vc
  if (!is.matrix(estimated)) {
    estimated <- cbind(estimated %||% numeric(), matrix(NaN, length(estimated), 2))
  }
  # `all` also has the penalties whose smoothing parameters are fixed or linked by `id`.
  others <- components$all[!names(components$all) %in% rownames(estimated)]
  list(
    labels = as.character(c(rownames(estimated), names(others))),
    values = rbind(estimated, cbind(as.double(others), matrix(NaN, length(others), 2)))
  )
}
