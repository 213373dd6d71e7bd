# What gamr/model/predictor/builder.py reads to derive a model's predictor and to verify it.

list_terms_objects <- function(model) {
  if (is.list(model$pterms)) model$pterms else list(model$pterms)
}

# The variables of a terms object as code, named by their texts.
list_term_variables <- function(terms) {
  texts <- vapply(as.list(attr(terms, "variables"))[-1], deparse1, "", width.cutoff = 500)
  setNames(as.list(attr(terms, "predvars") %||% attr(terms, "variables"))[-1], texts)
}

# The offset of each linear predictor that has one, under a label that no other term can have.
describe_offsets <- function(model) {
  objects <- list_terms_objects(model)[seq_along(get_predictor_columns(model))]
  offsets <- Map(function(object, index) {
    text <- names(list_term_variables(object))[attr(object, "offset")]
    list(
      label = format_offset_labels(index), variables = text, aliases = list_variables(text),
      predictors = index - 1L, mean = 0, is_offset = TRUE
    )
  }, objects, seq_along(objects))
  Filter(function(offset) length(offset$variables), offsets)
}

format_offset_labels <- function(indices) sprintf("(offset %d)", indices)

# `template` has the model's columns, and `design_means` is from compute_design_means().
describe_predictor <- function(model, template, design_means) {
  frame <- get_frame_template(model)
  objects <- list_terms_objects(model)
  parametric <- do.call(c, Map(function(object, part, index) {
    has_intercept <- attr(object, "intercept") == 1 || isTRUE(model$family$drop.intercept[index])
    describe_parametric_terms(object, part, has_intercept, frame, model$coefficients)
  }, objects, list_parametric_parts(model), seq_along(objects)))
  variables <- c(
    lapply(parametric, function(term) c(term$factors, term$numeric)),
    lapply(model$smooth, function(smooth) setdiff(c(smooth$term, smooth$fterm, smooth$by), "NA"))
  )
  layout <- describe_terms(model)
  means <- compute_term_means(model, design_means)
  terms <- Map(function(label, variables, reads, columns, mean) {
    list(
      label = label, variables = variables, aliases = reads$variables, mean = mean,
      predictors = which(vapply(layout$predictors, `%in%`, NA, x = columns[1])) - 1L,
      is_offset = FALSE
    )
  }, layout$labels, variables, layout$reads, layout$columns, means)
  terms <- unname(c(terms, describe_offsets(model)))
  texts <- setdiff(unlist(lapply(terms, `[[`, "variables")), names(template))
  parametric_code <- do.call(c, lapply(objects, list_term_variables))
  intercepts <- replace(model$coefficients, unlist(layout$columns), 0)
  has_baseline <- !is.null(model[["baseline"]]) || NROW(.subset2(model, "model")) > 0
  list(
    terms = terms,
    parametric = as.list(parametric),
    intercepts = vapply(layout$predictors, function(columns) sum(intercepts[columns]), 0),
    expressions = lapply(texts, function(text) {
      describe_variable(text, parametric_code[[text]] %||% str2lang(text), frame, template)
    }),
    baseline = if (is_cox_family(model$family) && has_baseline) {
      get_baseline_hazard(model)[c("time", "stratum", "hazard", "centre")]
    }
  )
}

describe_variable <- function(text, code, frame, template) {
  levels <- levels(frame[[text]])
  list(
    text = text,
    tree = if (is.null(levels)) {
      translate_expression(code, template)
    } else {
      translate_factor(code, levels, template)
    },
    is_factor = !is.null(levels)
  )
}

# For each term of the terms object `object`: its variables, and its coefficients with an axis for
# each. `part` is from list_parametric_parts(), and `frame` has the variables' types.
describe_parametric_terms <- function(object, part, has_intercept, frame, coefficients) {
  if (length(part$labels) == 0) {
    return(list())
  }
  texts <- names(list_term_variables(object))
  is_logical <- vapply(texts, function(text) is.logical(frame[[text]]), NA)
  is_factor <- is_logical | vapply(texts, function(text) is.factor(frame[[text]]), NA)
  # 1 is a variable with contrasts, and 2 one with an indicator for each level.
  coding <- attr(object, "factors")
  # Without an intercept, model.matrix() gives the first factor of the first such term all levels.
  if (!has_intercept) coding[head(which(coding > 0 & is_factor), 1)] <- 2
  lapply(seq_along(part$labels), function(index) {
    used <- which(coding[, index] > 0)
    values <- coefficients[part$columns[part$assign == index]]
    sizes <- integer()
    # Each step expands the first axis of `values`, and moves it to the end.
    for (i in used) {
      x <- frame[[texts[i]]]
      size <- if (is_logical[i]) 2 else if (is_factor[i]) nlevels(x) else NCOL(x)
      has_contrasts <- is_factor[i] && coding[i, index] == 1
      values <- matrix(values, size - has_contrasts)
      # The contrasts that every call from Python sets.
      if (has_contrasts) {
        values <- if (is.ordered(x)) contr.poly(size) %*% values else rbind(0, values)
      }
      values <- t(values)
      sizes <- c(sizes, size)
    }
    list(
      factors = texts[used[is_factor[used]]],
      numeric = texts[used[!is_factor[used]]],
      coefficients = aperm(array(values, sizes), order(!is_factor[used]))
    )
  })
}

# A column for each of the terms and offsets in `labels`, from the design of plain predict.gam().
evaluate_terms <- function(model, data, n_rows, labels) {
  model$excluded_terms <- setdiff(get_smooth_labels(model), labels)
  columns <- get_term_columns(model)
  offset_labels <- format_offset_labels(seq_along(get_predictor_columns(model)))
  selected <- match(labels, c(get_term_labels(model), offset_labels))
  chunks <- lapply(split_design_rows(model, n_rows), function(rows) {
    chunk <- take_rows(data, rows)
    known <- replace_new_levels(chunk)
    parts <- compute_plain_design(model, known, length(rows), model$excluded_terms)
    design <- clear_new_levels(parts$design, model, chunk)
    terms <- vapply(columns, function(term) {
      c(design[, term, drop = FALSE] %*% model$coefficients[term])
    }, numeric(length(rows)))
    fixed <- compute_term_offsets(model, known, length(rows)) %||% 0
    values <- cbind(matrix(terms, length(rows)) + unname(fixed), do.call(cbind, parts$offsets))
    values[, selected, drop = FALSE]
  })
  do.call(rbind, chunks)
}
