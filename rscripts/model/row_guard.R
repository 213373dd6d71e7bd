# Calls on a model without its training rows. A removed field would read as NULL, from which R
# computes a result such as sum(NULL) without an error, so the model gets accessors that stop.

guard_class <- "rowless_gam"

# The columns of the model frame with their types and levels, and no rows.
get_frame_template <- function(model) .subset2(model, "model")[0, , drop = FALSE]

get_column_levels <- function(model, names) lapply(.subset(.subset2(model, "model"), names), levels)

# `caller` is the function that reads the field `name`.
check_field_access <- function(name, caller) {
  # With new data, predict.gam() reads only the levels of the model frame.
  is_frame <- identical(name, "model") && !identical(caller, mgcv::predict.gam)
  if (is_frame || any(name %in% c(row_fields, "hat", "R"))) {
    # Not an error, so that no handler of errors between here and call_without_rows() catches it.
    signalCondition(structure(list(), class = c("rows_required", "condition")))
    stop("The model has no training rows.")
  }
}

read_guarded_field <- function(x, name, ...) {
  # `$` matches the start of a name, and mgcv's families read `$fitted` for `fitted.values`.
  is_partial <- is.character(name) && length(name) == 1 && !name %in% names(x)
  field <- if (is_partial) c(row_fields[startsWith(row_fields, name)], name) else name
  check_field_access(field, sys.function(sys.parent()))
  NextMethod()
}

# Returns a list with the `value` of the function `function_name`, or with `requires_rows` if that
# function reads a field that strip_training_data() removes.
call_without_rows <- function(function_name, model, arguments) {
  for (generic in c("$", "[[")) registerS3method(generic, guard_class, read_guarded_field)
  class(model) <- union(guard_class, class(model))
  tryCatch(
    list(value = call_with_symbols(function_name, c(list(model = model), arguments))),
    rows_required = function(condition) list(requires_rows = TRUE)
  )
}

get_row_summaries <- function(model) model[["row_summaries"]]
