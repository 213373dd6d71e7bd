# Translation of a formula's variables to the trees that gamr/prediction/expressions.py evaluates.
# `template` has the model's columns, of which only the types and levels are read.

# The functions of a formula whose value at one row depends on all training rows.
basis_functions <- c("poly", "scale", "splines::ns", "splines::bs")

make_call_tree <- function(name, ...) list(`function` = name, arguments = unname(list(...)))

make_constant_tree <- function(value) {
  list(constant = structure(as.double(value), dim = dim(value)))
}

evaluate_constant <- function(code) eval(code, asNamespace("mgcv"))

translate_expression <- function(code, template) {
  if (is.name(code) && as.character(code) %in% names(template)) {
    return(list(column = as.character(code)))
  }
  if (!any(all.vars(code) %in% names(template))) {
    return(make_constant_tree(evaluate_constant(code)))
  }
  name <- deparse1(code[[1]])
  arguments <- as.list(code)[-1]
  if (name %in% c("(", "I", "as.numeric", "offset")) {
    return(translate_expression(arguments[[1]], template))
  }
  if (name %in% basis_functions) {
    return(translate_basis(code, translate_expression(arguments[[1]], template)))
  }
  is_factor <- function(part) is.name(part) && is.factor(template[[as.character(part)]])
  if (length(factor <- Filter(is_factor, arguments))) {
    # A factor can only be compared with constants, so the result depends on its level alone.
    alias <- as.character(factor[[1]])
    values <- eval(code, setNames(list(levels(template[[alias]])), alias), asNamespace("mgcv"))
    return(make_call_tree("lookup", list(column = alias), make_constant_tree(values)))
  }
  trees <- lapply(match_arguments(name, code), translate_expression, template)
  do.call(make_call_tree, c(list(name), unname(trees)))
}

# The arguments of the call `code` in the order of the function's parameters, with their defaults.
match_arguments <- function(name, code) {
  if (name %in% c("pmin", "pmax")) {
    code$na.rm <- NULL
  }
  if (!name %in% c("log", "round", "atan2", "ifelse", "plogis", "qlogis", "pnorm", "qnorm")) {
    return(as.list(code)[-1])
  }
  definition <- args(get(name, asNamespace("stats")))
  arguments <- as.list(formals(definition))
  given <- as.list(match.call(definition, code))[-1]
  arguments[names(given)] <- given
  arguments[names(arguments) != "..."]
}

# `code` is from a terms object's `predvars`, which have the constants from the training rows.
translate_basis <- function(code, x) {
  name <- deparse1(code[[1]])
  evaluate_basis <- function(values) {
    code[[2]] <- values
    # bs() warns about values outside its boundary knots.
    suppressWarnings(evaluate_constant(code))
  }
  constants <- attributes(evaluate_basis(c(0, 1)))
  if (name == "scale") {
    centred <- make_call_tree("-", x, make_constant_tree(constants$`scaled:center` %||% 0))
    make_call_tree("/", centred, make_constant_tree(constants$`scaled:scale` %||% 1))
  } else if (name != "poly") {
    pieces <- tabulate_spline_basis(evaluate_basis, constants, is_natural = name == "splines::ns")
    do.call(make_call_tree, c(list("spline_basis", x), lapply(pieces, make_constant_tree)))
  } else if (is.null(constants$coefs)) {
    make_call_tree("powers", x, make_constant_tree(constants$degree))
  } else {
    recurrence <- lapply(constants$coefs[c("alpha", "norm2")], make_constant_tree)
    make_call_tree("orthogonal_polynomials", x, recurrence$alpha, recurrence$norm2)
  }
}

# The polynomial of each column of ns() or bs() between its knots and beyond them, by interpolation.
tabulate_spline_basis <- function(evaluate_basis, constants, is_natural) {
  breaks <- sort(unique(c(constants$Boundary.knots, constants$knots)))
  origins <- c(breaks[1], breaks)
  widths <- c(-diff(range(breaks)), diff(breaks), diff(range(breaks)))
  coefficients <- array(0, c(constants$degree + 1, length(origins), constants$dim[2]))
  for (piece in seq_along(origins)) {
    powers <- 0:(if (is_natural && piece %in% c(1, length(origins))) 1 else constants$degree)
    nodes <- (powers + 0.5) / length(powers)
    values <- matrix(evaluate_basis(origins[piece] + widths[piece] * nodes), length(nodes))
    solution <- solve(outer(nodes, powers, `^`), values)
    coefficients[powers + 1, piece, ] <- solution / widths[piece]^powers
  }
  list(breaks, origins, coefficients)
}

# The code of each row among `levels`, for a call of interaction() or the factor of a condition.
translate_factor <- function(code, levels, template) {
  if (deparse1(code[[1]]) == "interaction") {
    aliases <- vapply(as.list(code)[-1], as.character, "")
    parts <- unname(lapply(template[aliases], base::levels))
    labels <- do.call(paste, c(expand.grid(parts, stringsAsFactors = FALSE), sep = "."))
    strides <- cumprod(c(1, lengths(parts)))[seq_along(parts)]
    summands <- Map(function(alias, part, stride) {
      offsets <- make_constant_tree((seq_along(part) - 1) * stride)
      make_call_tree("lookup", list(column = alias), offsets)
    }, aliases, parts, strides)
    index <- Reduce(function(x, y) make_call_tree("+", x, y), summands)
  } else {
    labels <- c("FALSE", "TRUE")
    index <- translate_expression(code[[2]], template)
  }
  make_call_tree("lookup", index, make_constant_tree(match(labels, levels) - 1))
}
