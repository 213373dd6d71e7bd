# Reconstruction of a gam from the tree in a model file. gamr/model/storage/extraction.py describes
# the nodes, and validation.py in that directory has checked them.

# `family` is the result of Family.to_r() in Python.
rebuild_model <- function(tree, family) {
  parts <- lapply(tree, rebuild_value)
  model <- parts[["model"]]
  model[["family"]] <- rebuild_family(family, parts)
  model[["call"]] <- call(class(model)[1])
  handle(model)
}

rebuild_value <- function(node) {
  if (is.null(node)) {
    return(NULL)
  }
  values <- node[["values"]]
  fields <- lapply(node[["attributes"]], rebuild_value)
  if (node[["type"]] == "S4") {
    definition <- methods::getClass(c(fields[["class"]]), where = asNamespace("Matrix"))
    slots <- fields[names(fields) != "class"]
    return(do.call(methods::new, c(list(definition), slots), quote = TRUE))
  }
  value <- switch(node[["type"]],
    logical = as.logical(values),
    integer = as.integer(values),
    double = as.double(values),
    numerals = as.character(values),
    # Python sends a list if a string is missing.
    character = as.character(replace(values, lengths(values) == 0, NA_character_)),
    list = lapply(values, rebuild_value),
    symbol = as.name(node[["name"]]),
    call = rebuild_call(node[["name"]], lapply(values, rebuild_value), node[["keywords"]])
  )
  if (length(fields)) attributes(value) <- fields
  if (inherits(value, "formula")) environment(value) <- asNamespace("mgcv")
  value
}

rebuild_call <- function(name, arguments, keywords) {
  if (name == "+" && length(arguments) > 2) {
    return(Reduce(function(sum, summand) call("+", sum, summand), arguments))
  }
  callee <- if (grepl("::", name, fixed = TRUE)) str2lang(name) else as.name(name)
  as.call(c(list(callee), setNames(arguments, keywords)))
}

# A new family object, with the functions that a fit adds and the state in `parts` that it sets.
rebuild_family <- function(family, parts) {
  object <- if (is_quantile_family(family)) {
    qgam::elf(qu = family$arguments[["qu"]], co = parts[["co"]], theta = parts[["theta"]])
  } else {
    make_family(family)
  }
  if (!is.null(object[["putTheta"]])) object$putTheta(parts[["theta"]])
  if (!is.null(parts[["member_index"]])) {
    object$putfl(structure(object$getfl(), fi = parts[["member_index"]]))
  }
  object <- mgcv::fix.family.ls(mgcv::fix.family.var(mgcv::fix.family.link(object)))
  object[names(parts[["family"]])] <- parts[["family"]]
  object
}
