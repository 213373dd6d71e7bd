# The adaptive rule of docs/guide/selecting.md in plain R, by brute force, for complete and
# unweighted data.
#
#   Rscript adaptive_rule.R DATA.csv FAMILY [LINK]
#
# The target is the column y. FAMILY is gaussian, binomial, poisson or Gamma. The output is a CSV
# table with one row for each subset, the best first.

suppressPackageStartupMessages(library(mgcv))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
family <- do.call(arguments[2], as.list(arguments[-(1:2)]))
y <- data$y
data$y <- NULL
n <- nrow(data)
m <- ncol(data)
alpha <- 0.05
is_binomial <- family$family == "binomial"
has_known_scale <- family$family %in% c("binomial", "poisson")

orthonormalize <- function(x) {
  parts <- svd(scale(x, scale = FALSE))
  parts$u[, parts$d > 1e-7 * parts$d[1], drop = FALSE]
}

build_span <- function(x, k = 2) {
  if (is.factor(x)) {
    return(orthonormalize(model.matrix(~ x - 1)))
  }
  knots <- quantile(unique(x), seq(0, 1, length.out = min(k, length(unique(x)))))
  orthonormalize(splines::ns(x, knots = knots[-c(1, length(knots))]))
}

compute_overlap <- function(first, second) {
  norm(crossprod(orthonormalize(first), orthonormalize(second)), "2")^2
}

fit_glm <- function(spans) {
  design <- do.call(cbind, c(list(rep(1, n)), spans))
  ridge <- diag(c(0, rep(is_binomial / n + 1e-9, ncol(design) - 1)), ncol(design))
  eta <- rep(family$linkfun(mean(y)), n)
  for (iteration in 1:40) {
    mu <- family$linkinv(eta)
    weights <- family$mu.eta(eta)^2 / family$variance(mu)
    response <- weights * (eta + (y - mu) / family$mu.eta(eta))
    beta <- solve(crossprod(design, weights * design) + ridge, crossprod(design, response))
    eta <- drop(design %*% beta)
  }
  residuals <- sign(family$mu.eta(eta)) * (y - mu) / sqrt(family$variance(mu))
  pearson <- sum(residuals^2) / (n - ncol(design))
  list(
    design = design, weights = weights, residuals = residuals, size = ncol(design),
    deviance = sum(family$dev.resids(y, mu, 1)) + sum(beta * ridge %*% beta),
    scale = if (is_binomial) 1 else if (has_known_scale) max(pearson, 1) else pearson
  )
}

# 1. The pilot

is_curve <- vapply(data, function(x) is.numeric(x) && length(unique(x)) > 2, TRUE)
knot_counts <- c()
list_spans <- function(names) lapply(names, function(j) build_span(data[[j]], knot_counts[[j]]))

compute_score_test <- function(fit, span) {
  roots <- sqrt(fit$weights)
  added <- svd(qr.resid(qr(roots * fit$design), roots * span))
  is_new <- added$d^2 > 1e-6 * mean(fit$weights)
  squares <- crossprod(added$u, fit$residuals)^2 * added$d^2 / (added$d^2 + is_binomial / n)
  if (!any(is_new) || fit$size + sum(is_new) > n / 2) {
    return(0)
  }
  pchisq(sum(squares[is_new]) / fit$scale, sum(is_new), lower.tail = FALSE, log.p = TRUE)
}

repeat {
  pilot <- fit_glm(list_spans(names(knot_counts)))
  moves <- expand.grid(k = c(2, 4, 10), name = names(data), stringsAsFactors = FALSE)
  moves$log_p <- mapply(function(name, k) {
    is_allowed <- (k == 2 || is_curve[name]) && !isTRUE(k <= knot_counts[name])
    if (is_allowed) compute_score_test(pilot, build_span(data[[name]], k)) else 0
  }, moves$name, moves$k)
  best <- moves[which.min(moves$log_p), ]
  if (best$log_p > log(0.05 / m)) break
  knot_counts[best$name] <- best$k
}

phi <- pilot$scale
if (has_known_scale) {
  residual_df <- n - pilot$size
  is_overdispersed <- pchisq(phi * residual_df, residual_df, lower.tail = FALSE) < 0.01
  phi <- if (is_overdispersed) signif(phi, 4) else 1
}

# 2. Forms

round_down <- function(x) {
  unit <- 10^(floor(log10(x)) - 2)
  signif(floor(x / unit + 1e-9) * unit, 3)
}

compute_skewness <- function(x) mean((x - mean(x))^3) / mean((x - mean(x))^2)^1.5

test_curve <- function(name, may_transform = TRUE) {
  x <- data[[name]]
  is_separable <- function(other) {
    other != name && compute_overlap(build_span(x, 4), list_spans(other)[[1]]) <= 0.5
  }
  context <- Filter(is_separable, as.character(names(knot_counts)))
  fit_curve <- function(x, k) fit_glm(c(list_spans(context), list(build_span(x, k))))
  text <- name
  if (may_transform && min(x) >= 0 && compute_skewness(x) > 1) {
    log_text <- if (min(x) > 0) {
      sprintf("log(pmax(%s, %s))", name, round_down(min(x)))
    } else {
      sprintf("log(pmax(%s, 0) + %s)", name, round_down(quantile(x[x > 0], 0.1)))
    }
    logarithm <- eval(str2lang(log_text), data)
    if (fit_curve(logarithm, 2)$deviance < fit_curve(x, 2)$deviance) text <- log_text
  }
  values <- eval(str2lang(text), data)
  lacks_fit <- function(small_k, large_k, level) {
    small <- fit_curve(values, small_k)
    large <- fit_curve(values, large_k)
    df <- large$size - small$size
    ratio <- (small$deviance - large$deviance) / large$scale / df
    df > 0 && pf(ratio, df, if (has_known_scale) Inf else n - large$size) > 1 - level
  }
  is_needed <- c(
    n >= 200 && lacks_fit(10, 20, 0.001), lacks_fit(4, 10, 0.01), lacks_fit(2, 4, 0.01)
  )
  has_symmetric_bulk <- isTRUE(compute_skewness(x[x <= quantile(x, 0.99)]) <= 0.5)
  if (text != name && any(is_needed) && has_symmetric_bulk) {
    return(test_curve(name, may_transform = FALSE))
  }
  list(text = text, values = values, context = context, k = c(c(20, 10, 4)[is_needed], 2)[1])
}
curves <- sapply(names(data)[is_curve], test_curve, simplify = FALSE)

build_full_span <- function(name) {
  curve <- curves[[name]]
  if (is.null(curve)) build_span(data[[name]]) else build_span(curve$values, 2 + 8 * (curve$k > 2))
}

format_curve <- function(name) {
  curve <- curves[[name]]
  k <- curve$k
  if (k == 4 && n >= 200) {
    others <- do.call(cbind, lapply(curve$context, build_full_span))
    if (is.null(others) || compute_overlap(build_full_span(name), others) <= 0.5) k <- 10
  }
  k <- min(k, length(unique(curve$values)))
  if (k == 2) curve$text else sprintf("s(%s, k = %d)", curve$text, k)
}

format_discrete <- function(name) {
  count_rows <- function(is_counted) tapply(is_counted, data[[name]], sum)
  counts <- switch(family$family,
    binomial = pmin(count_rows(y == 1), count_rows(y == 0)),
    poisson = count_rows(y > 0),
    count_rows(rep(TRUE, n))
  )
  if (length(counts) > 5 || min(counts) < 10) sprintf("s(%s, bs = \"re\")", name) else name
}
terms <- sapply(names(data), function(j) if (is_curve[j]) format_curve(j) else format_discrete(j))

# 3. The fit, score and feasibility of a subset

evaluate_subset <- function(subset) {
  is_quasi <- has_known_scale && phi > 1
  model_family <- if (is_quasi) quasipoisson(family$link) else family
  setup <- gam(reformulate(terms[subset], "y"), model_family, cbind(data, y), fit = FALSE)
  blocks <- c(
    split(seq_along(setup$assign), setup$assign)[-1],
    lapply(setup$smooth, function(smooth) smooth$first.para:smooth$last.para)
  )
  design <- scale(setup$X, scale = FALSE)
  prior <- diag(0, ncol(design))
  if (is_binomial) {
    for (block in blocks) prior[block, block] <- crossprod(design[, block]) / n
    setup$H <- prior
  }
  model <- gam(G = setup, method = "REML", scale = if (is_quasi) phi else 0)
  size <- length(subset)
  worst <- max(sapply(blocks, function(block) {
    if (size == 1) 0 else compute_overlap(design[, block], design[, -block])
  }))
  critical_values <- qchisq(alpha * seq_len(size) / m, 1, lower.tail = FALSE)
  penalty <- 2 * (sum(model$edf) - 1) + sum(pmax(critical_values - 2, 0))
  loss <- model$deviance + sum(coef(model) * prior %*% coef(model)) + phi * penalty
  p_value <- with(summary(model), max(s.pv, pTerms.pv))
  data.frame(
    features = paste(subset, collapse = " "), terms = paste(terms[subset], collapse = "; "),
    score = 1 - loss / model$null.deviance, worst = worst, p_value = p_value,
    feasible = worst <= 0.5 && p_value <= alpha * size / m && loss <= model$null.deviance
  )
}

subsets <- unlist(lapply(seq_len(m), combn, x = names(data), simplify = FALSE), recursive = FALSE)
rows <- do.call(rbind, lapply(subsets, evaluate_subset))
write.csv(rows[order(-rows$feasible, -rows$score), ], row.names = FALSE)
