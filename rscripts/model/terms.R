# The terms of a model or setup: parametric terms first, then smooths, as in mgcv's summary.

# For each linear predictor: its parametric columns, the term to which each belongs (0 for the
# intercept), and the labels of the terms.
list_parametric_parts <- function(model) {
  to_list <- function(x) if (is.list(model$assign)) x else list(x)
  describe_part <- function(assign, terms, start) {
    list(columns = start - 1 + seq_along(assign), assign = assign, labels = labels(terms))
  }
  starts <- attr(model$nsdf, "pstart") %||% 1
  Map(describe_part, to_list(model$assign), to_list(model$pterms), starts)
}

get_parametric_labels <- function(model) {
  unlist(lapply(list_parametric_parts(model), `[[`, "labels"))
}

get_smooth_labels <- function(model) vapply(model$smooth, `[[`, "", "label")

# The indices of each term's coefficients, intercepts included, under mgcv's labels.
group_coefficients_by_term <- function(model) {
  parts <- list_parametric_parts(model)
  parametric <- Map(function(part, suffix) {
    terms <- split(part$columns, part$assign)
    labels <- c("(Intercept)", part$labels)[as.integer(names(terms)) + 1]
    setNames(terms, paste0(labels, suffix, recycle0 = TRUE))
  }, parts, c("", sprintf(".%d", seq_along(parts[-1]))))
  smooths <- lapply(model$smooth, function(smooth) smooth$first.para:smooth$last.para)
  names(smooths) <- get_smooth_labels(model)
  c(unlist(parametric, recursive = FALSE), smooths)
}

# Terms are identified by label, and mgcv gives the same one to smooths of the same variables, such
# as the two parts of a soap film.
make_labels_unique <- function(model) {
  labels <- make.unique(get_smooth_labels(model), sep = "_")
  for (i in seq_along(labels)) model$smooth[[i]]$label <- labels[i]
  model
}

drop_intercepts <- function(terms) terms[!startsWith(as.character(names(terms)), "(Intercept)")]

get_term_columns <- function(model) {
  lapply(unname(drop_intercepts(group_coefficients_by_term(model))), as.integer)
}

# The index of each term's first coefficient.
get_term_starts <- function(model) vapply(get_term_columns(model), `[`, 0L, 1)

get_term_labels <- function(model) {
  as.character(names(drop_intercepts(group_coefficients_by_term(model))))
}

list_variables <- function(code) as.character(all.vars(str2expression(as.character(code))))

describe_terms <- function(model) {
  parametric <- get_parametric_labels(model)
  reads <- c(
    lapply(parametric, function(label) list(variables = list_variables(label))),
    lapply(model$smooth, function(smooth) {
      by <- setdiff(smooth$by, "NA")
      list(
        variables = list_variables(c(smooth$term, smooth$fterm, by)),
        along = list_variables(smooth$term), by = by, by_level = smooth$by.level,
        is_markov_field = inherits(smooth, "mrf.smooth"), is_soap_film = is_soap_film(smooth)
      )
    })
  )
  list(
    labels = get_term_labels(model),
    columns = get_term_columns(model),
    reads = reads,
    n_parametric = length(parametric),
    predictors = get_predictor_columns(model)
  )
}

get_predictor_columns <- function(model) {
  columns <- attr(model$formula, "lpi")
  if (is.null(columns)) list(seq_along(model$coefficients)) else lapply(columns, as.integer)
}

# `random_effects` is optional because the test of a random effect can take longer than the fit.
compute_term_tests <- function(model, random_effects = TRUE) {
  tests <- mgcv::summary.gam(model, re.test = random_effects)
  smooth_rows <- match(get_smooth_labels(model), rownames(tests$s.table))
  p_values <- tests$s.pv[smooth_rows]
  for (index in which(!is.na(p_values))) {
    p_values[index] <- compute_cell_p_value(model, index) %||% p_values[index]
  }
  list(
    label = get_term_labels(model),
    columns = get_term_columns(model),
    p_value = c(tests$pTerms.pv, p_values)
  )
}

# Tests smooth `index` if it is a cell effect with a shrunken main effect; otherwise returns NULL.
# summary.gam() treats that main effect as random noise, which then dominates the statistic and
# hides even a strong cell effect. This test is conditional on it, as on any other penalized term.
compute_cell_p_value <- function(model, index) {
  cells <- model$smooth[[index]]
  if (!isTRUE(cells$inter) || !all(vapply(cells$margin, inherits, NA, "random.effect"))) {
    return(NULL)
  }
  is_parent <- function(smooth) {
    isTRUE(smooth$random) && smooth$by == "NA" && smooth$dim == 1 && smooth$term %in% cells$term
  }
  parents <- setdiff(which(vapply(model$smooth, is_parent, NA)), index)
  for (parent in parents) model$smooth[[parent]]$random <- FALSE
  if (length(parents)) mgcv:::reTest(model, index)$pval
}
