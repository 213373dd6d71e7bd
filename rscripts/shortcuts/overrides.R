# Copies of mgcv's functions that call gamr's replacements. mgcv's namespace is not modified.

# Returns an environment with the list `overrides`, and with a copy of each of mgcv's functions
# `names` that finds those overrides and the other copies before mgcv's namespace.
override_mgcv <- function(names, overrides) {
  namespace <- asNamespace("mgcv")
  scope <- list2env(overrides, parent = namespace)
  for (name in names) {
    original <- namespace[[name]]
    # `environment<-` would discard the bytecode, and compiling it again takes longer than a fit.
    scope[[name]] <- .Internal(bcClose(formals(original), .Internal(bodyCode(original)), scope))
  }
  scope
}

# Returns the function `original`, which now finds the list `overrides` before its own scope.
override_symbols <- function(original, overrides) {
  `environment<-`(original, list2env(overrides, parent = environment(original)))
}
