# Conversion of a fitted model into one that plain R can use under the user's column names.

alias_pattern <- "gamr[0-9]+_"
# These fields and attributes hold the user's category labels, which are never renamed.
level_fields <- c("levels", "by.level", "flev")

# Replaces the symbols in `code` that are names of `replacements`.
replace_symbols <- function(code, replacements) {
  do.call(substitute, list(code, replacements))
}

# As in a model frame, a string that is only an alias becomes a name without backticks, unless
# `is_code`. An alias inside a longer string always becomes code.
replace_alias_strings <- function(text, replacements, is_code = FALSE) {
  code <- vapply(replacements, deparse1, "", backtick = TRUE)
  for (index in grep(alias_pattern, text)) {
    if (!is_code && text[index] %in% names(replacements)) {
      text[index] <- deparse1(replacements[[text[index]]])
    } else {
      matches <- gregexpr(alias_pattern, text[index])
      aliases <- regmatches(text[index], matches)[[1]]
      regmatches(text[index], matches) <- list(ifelse(is.na(code[aliases]), aliases, code[aliases]))
    }
  }
  text
}

# Applies `replacements` to the code, strings and attributes of `value`, recursively.
replace_aliases <- function(value, replacements, is_code = FALSE) {
  if (is.name(value)) {
    return(replace_symbols(value, replacements))
  }
  if (!typeof(value) %in% c("language", "list", "character", "double", "integer", "logical")) {
    return(value)
  }
  fields <- attributes(value)
  attributes(value) <- NULL
  if (is.call(value)) {
    value <- replace_symbols(value, replacements)
  } else if (is.character(value)) {
    value <- replace_alias_strings(value, replacements, is_code)
  } else if (is.list(value)) {
    for (index in setdiff(seq_along(value), which(fields$names %in% level_fields))) {
      value[index] <- list(replace_aliases(value[[index]], replacements, is_code))
    }
  }
  for (name in setdiff(names(fields), level_fields)) {
    has_code <- is_code || name %in% c("term.labels", "factors")
    fields[[name]] <- replace_aliases(fields[[name]], replacements, has_code)
  }
  attributes(value) <- fields
  value
}

# Gives the response `y` of `terms` the name `alias` in the attributes that hold strings.
alias_response_strings <- function(terms, alias) {
  if (is.list(terms)) {
    terms[] <- lapply(terms, alias_response_strings, alias)
    return(terms)
  }
  rename <- function(labels) replace(labels, labels == "y", alias)
  fields <- attributes(terms)
  if (length(fields$factors)) rownames(fields$factors) <- rename(rownames(fields$factors))
  if (length(fields$dataClasses)) {
    names(fields[["dataClasses"]]) <- rename(names(fields$dataClasses))
  }
  `attributes<-`(terms, fields)
}

# mgcv parses the names of a smooth's variables, and also names the columns of its data with them.
rename_smooth <- function(smooth, replacements) {
  class(smooth) <- setdiff(class(smooth), "piecewise.smooth")
  rename_formula <- function(smooth) {
    if (is.list(smooth$margin)) smooth$margin[] <- lapply(smooth$margin, rename_formula)
    if (!is.null(smooth[["form"]])) smooth$form <- replace_aliases(smooth$form, column_symbols)
    smooth
  }
  # A random effect keeps the columns whose parsed names occur in its formula, and then reads them
  # under their unparsed names, so the formula must contain both.
  column_symbols <- lapply(replacements, function(code) {
    column <- as.name(deparse1(code, backtick = TRUE))
    if (identical(column, code)) code else bquote(switch(1, .(column), .(code)))
  })
  replace_aliases(rename_formula(smooth), replacements, is_code = TRUE)
}

# predict.gam() evaluates the response in new rows to find each one's stratum or member of gfam().
# Returns `target` bound to the column `index_name`, as positions from 0 in any `labels`.
build_indexed_response <- function(target, index_name, labels) {
  index <- as.name(index_name)
  if (!is.null(labels)) index <- bquote(match(.(index), .(as.vector(unlist(labels)))) - 1)
  call("cbind", target, index)
}

# `names` and `conversions` are lists by alias: the user's name, and any function, such as factor,
# that the formula applies to that column. The response has the alias `response_alias`, and any
# second column that `index_name` and `index_labels` describe.
export_model <- function(model, names, conversions, response_alias, index_name, index_labels) {
  if (is_cox_family(model$family)) model$family$data <- compute_cox_family_data(model)
  symbols <- lapply(names, as.name)
  if (!is.null(index_name)) {
    target <- symbols[[response_alias]]
    symbols[[response_alias]] <- build_indexed_response(target, index_name, index_labels)
  }
  symbols$y <- symbols[[response_alias]]
  replacements <- symbols
  for (alias in names(conversions)) {
    replacements[[alias]] <- call(conversions[[alias]], symbols[[alias]])
  }
  for (field in c("terms", "pterms")) {
    model[[field]] <- alias_response_strings(model[[field]], response_alias)
  }
  names(model$model)[names(model$model) == "y"] <- response_alias
  # plot.gam() finds a smooth's columns in the model frame under their code, with any backticks.
  code <- replace_alias_strings(names(model$model), replacements, is_code = TRUE)
  is_quoted <- code != replace_alias_strings(names(model$model), replacements)
  model$model[code[is_quoted]] <- model$model[is_quoted]
  # These fields list the columns of new data, without any conversion.
  inputs <- replace_aliases(unclass(model)[c("var.summary", "pred.formula")], symbols)
  # termplot() would evaluate the `data` of the original call, which only gamr's frame defines.
  model$call <- call(if (inherits(model, "bam")) "bam" else "gam", formula = model$formula)
  # Without `dinfo`, predict.bam() does not discretize new rows, and so agrees with gamr.
  model$dinfo <- NULL
  xlevels <- model$xlevels
  smooths <- lapply(model$smooth, rename_smooth, replacements)
  model <- replace_aliases(replace(model, "smooth", list(list())), replacements)
  model$smooth <- smooths
  model$xlevels[] <- xlevels
  model$var.summary <- inputs$var.summary[!duplicated(names(inputs$var.summary))]
  model$pred.formula <- inputs$pred.formula
  handle(model)
}
