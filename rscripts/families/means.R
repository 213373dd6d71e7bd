# Means and new observations of the families with one linear predictor whose inverse link does not
# give the mean (ocat, ziP, bcg and gfam), or for which mgcv has no generator (the censored ones).
# `index` has the number of each row's family in a gfam(), and is otherwise NULL.

# Standard normal quantiles for the trapezoidal rule. The mass outside them is 2e-9.
quadrature_nodes <- seq(-6, 6, by = 0.25)

is_grouped_family <- function(family) has_family_prefix(family, "gfam")

is_box_cox_family <- function(family) has_family_prefix(family, "bcg")

is_censored_family <- function(family) has_family_prefix(family, c("cnorm", "clog", "cpois", "bcg"))

has_indirect_mean <- function(family) {
  has_family_prefix(family, c("Ordered Categorical", "Zero inflated Poisson", "bcg", "gfam"))
}

# The mean at the linear predictor `eta` as `fit`, and the absolute derivative as `slope`. Both are
# matrices, which for ocat() have a column for each class.
compute_indirect_mean <- function(family, eta, index = NULL) {
  eta <- as.vector(eta)
  parts <- if (is_grouped_family(family)) {
    evaluate <- function(name) {
      map_members(family, index, function(member, rows, ...) member[[name]](eta[rows]))
    }
    list(evaluate("linkinv"), abs(evaluate("mu.eta")))
  } else if (is_box_cox_family(family)) {
    compute_box_cox_mean(family, eta)
  } else {
    # With a linear predictor of variance 1, the standard error of the mean is its derivative.
    family$predict(family, TRUE, X = matrix(1, length(eta)), beta = 0, off = eta, Vb = diag(1))
  }
  list(fit = matrix(parts[[1]], length(eta)), slope = matrix(parts[[2]], length(eta)))
}

# Outside the range of the transformation, this is 0 for a positive `power` and else infinite.
invert_box_cox <- function(z, power) {
  if (power == 0) exp(z) else exp(log1p(pmax(power * z, -1)) / power)
}

compute_box_cox_mean <- function(family, eta) {
  theta <- family$getTheta(TRUE)
  location <- family$linkinv(eta)
  weights <- dnorm(quadrature_nodes) / sum(dnorm(quadrature_nodes))
  mean <- slope <- 0
  for (i in seq_along(weights)) {
    term <- weights[i] * invert_box_cox(location + theta[2] * quadrature_nodes[i], theta[1])
    mean <- mean + term
    # Stein's identity: the derivative of E[f(m + s Z)] in m is E[Z f(m + s Z)] / s.
    slope <- slope + term * quadrature_nodes[i] / theta[2]
  }
  list(mean, abs(slope * family$mu.eta(eta)))
}

# Assembles the results of `evaluate(member, rows, theta, scale)` for each member of a gfam(). The
# members' own theta is not used, because mgcv misassigns it after a member with a free scale.
map_members <- function(family, index, evaluate) {
  result <- numeric(length(index))
  remaining <- family$getTheta()
  members <- family$getfl()
  for (i in seq_along(members)) {
    member <- members[[i]]
    theta_count <- member$n.theta %||% 0
    has_scale <- member$scale < 0
    scale <- if (has_scale) exp(remaining[theta_count + 1]) else 1
    rows <- which(index == i)
    if (length(rows)) result[rows] <- evaluate(member, rows, remaining[seq_len(theta_count)], scale)
    remaining <- remaining[seq_along(remaining) > theta_count + has_scale]
  }
  result
}

# One uncensored observation for each value of the linear predictor `eta`. `weights` are precisions.
draw_from_predictor <- function(model, eta, weights, seed, index = NULL) {
  family <- model$family
  draw_member <- function(member, rows, theta, scale) {
    if (length(theta)) {
      member <- copy_family(member)
      member$putTheta(theta)
    }
    mgcv::fix.family.rd(member)$rd(member$linkinv(eta[rows]), 1, scale)
  }
  with_seed(seed, if (is_grouped_family(family)) {
    map_members(family, index, draw_member)
  } else if (is_censored_family(family)) {
    draw_uncensored(family, family$linkinv(eta), weights)
  } else {
    get_fast_generator(family)(eta, 1, 1)
  })
}

draw_uncensored <- function(family, location, weights) {
  count <- length(location)
  theta <- family$getTheta(TRUE)
  scale <- theta[length(theta)] / sqrt(weights)
  switch(sub("[(].*", "", family$family),
    cnorm = rnorm(count, location, scale),
    clog = rlogis(count, location, scale),
    cpois = rpois(count, location),
    bcg = invert_box_cox(rnorm(count, location, scale), theta[1])
  )
}

# A copy of `family` without the family index of the training rows that gfam() keeps.
strip_family_index <- function(family) {
  if (!is_grouped_family(family)) {
    return(family)
  }
  family <- copy_family(family)
  family$putfl(structure(family$getfl(), fi = NULL, fifull = NULL))
  family
}
