# Bayesian model averaging, by BMS, and spike-and-slab regression, by BoomSpikeSlab. Both return
# the posterior mean coefficients, with the intercept first, and the inclusion probabilities.

# Returns NULL if a model fits `y` exactly, because BMS cannot evaluate such a model.
fit_bma <- function(x, y, prior_size, burn_in, draws, seed) {
  p <- ncol(x)
  if (p == 1) {
    return(fit_single_feature_bma(x, y))
  }
  gram <- crossprod(x)
  is_singular <- p > nrow(x) - 3 || min(eigen(gram, TRUE, TRUE)$values) < 1e-7 * nrow(x)
  can_enumerate <- !is_singular && 2^p <= draws
  with_seed(seed, {
    # bms() factorizes the whole design before it starts. The chain never visits a collinear model,
    # so this jitter only lets that factorization succeed.
    if (is_singular) x <- x + rnorm(length(x), sd = 1e-6)
    fit <- catch_exact_fit(BMS::bms(
      cbind(y, x),
      burn = burn_in, iter = if (can_enumerate) NA else draws,
      mcmc = if (can_enumerate) "enumerate" else create_model_proposer(seed, if (is_singular) gram),
      # bms() makes the same substitution, but warns.
      mprior.size = if (prior_size < p) prior_size else p / 2,
      start.value = 0, force.full.ols = is_singular,
      nmodel = 0, g.stats = FALSE, user.int = FALSE
    ))
  })
  if (is.null(fit)) {
    return(NULL)
  }
  totals <- fit$info
  list(
    coefficients = c(mean(y), totals$b1mo / totals$cumsumweights),
    inclusion = totals$inccount / totals$cumsumweights
  )
}

# Returns the value of `code`, or NULL if bms() stops at a non-positive residual sum of squares.
# BMS signals that as a plain error without a condition class, so only its message identifies it.
catch_exact_fit <- function(code) {
  tryCatch(suppressWarnings(code), error = function(error) {
    if (!grepl("rank-deficient model", conditionMessage(error), fixed = TRUE)) stop(error)
  })
}

# bms() rejects a single feature. This uses its priors: g = n and prior odds of 1.
fit_single_feature_bma <- function(x, y) {
  n <- length(y)
  r <- drop(cor(x, y))
  inclusion <- plogis(((n - 2) * log1p(n) - (n - 1) * log1p(n * (1 - r^2))) / 2)
  list(coefficients = c(mean(y), inclusion * n / (n + 1) * r * sd(y)), inclusion = inclusion)
}

# Reproduces the moves of mcmc = "rev.jump" (flip one feature, or swap two) draw for draw.
# bms() seeds itself from the clock just before its first move, so that move sets `seed` again.
# If `gram` is given, a move to a model that has no g-prior is rejected.
create_model_proposer <- function(seed, gram = NULL) {
  current <- included <- excluded <- NULL
  compiler::cmpfun(function(molddraw, maxk, ...) {
    if (!identical(molddraw, current)) {
      if (is.null(current)) set.seed(seed)
      current <<- molddraw
      included <<- which(molddraw == 1)
      excluded <<- which(molddraw == 0)
    }
    u <- runif(2)
    add <- drop <- 0
    if (u[1] <= 0.5) {
      flipped <- ceiling(length(molddraw) * u[2])
      if (molddraw[flipped] == 1) drop <- flipped else add <- flipped
    } else {
      drop <- max(0, included[ceiling(length(included) * u[2])])
      add <- max(0, excluded[ceiling(length(excluded) * runif(1))])
    }
    retained <- included[included != drop]
    model <- if (add == 0) retained else c(retained[retained < add], add, retained[retained > add])
    if (!is.null(gram) && !has_g_prior(gram, model, maxk)) {
      return(list(mnewdraw = molddraw, positionnew = included, addi = 0, dropi = 0))
    }
    molddraw[add] <- 1
    molddraw[drop] <- 0
    list(mnewdraw = molddraw, positionnew = model, addi = add, dropi = drop)
  })
}

has_g_prior <- function(gram, model, max_size) {
  size <- length(model)
  size < 2 || (size <= max_size && qr.default(gram[model, model])$rank == size)
}

fit_spike_and_slab <- function(x, y, is_binary, prior_size, burn_in, draws, seed) {
  # With 100 or more columns lm.spike uses an adaptive sampler. Its plain Gibbs sweep has the same
  # posterior, and is faster there.
  sampler <- if (ncol(x) < 100) {
    BoomSpikeSlab::SsvsOptions()
  } else {
    BoomSpikeSlab::SsvsOptions(adaptive.cutoff = Inf, correlation.swap.threshold = 1)
  }
  run_sampler <- function(fit_function, ...) {
    fit_function(y ~ x, draws, expected.model.size = prior_size, ping = 0, seed = seed, ...)
  }
  fit <- with_seed(seed, if (is_binary) {
    run_sampler(BoomSpikeSlab::logit.spike)
  } else {
    run_sampler(BoomSpikeSlab::lm.spike, model.options = sampler)
  })
  beta <- fit$beta[(burn_in + 1):draws, , drop = FALSE]
  list(coefficients = colMeans(beta), inclusion = colMeans(beta != 0)[-1])
}
