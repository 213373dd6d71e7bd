# Parsing of a formula without evaluating it. gamr/model/formula/syntax.py receives the tree.

# Returns `tree`, or the `error` in `text`.
parse_formula <- function(text, max_depth) {
  # Inside parentheses, a line may start with "+".
  tryCatch(
    list(tree = build_syntax_tree(str2lang(paste0("(", text, "\n)")), max_depth + 1)),
    error = function(condition) {
      first_line <- strsplit(conditionMessage(condition), "\n")[[1]][1]
      list(error = sub("^<text>:[0-9:]+ ", "", first_line))
    }
  )
}

build_syntax_tree <- function(node, depth) {
  if (is.name(node)) {
    return(list(kind = "name", text = as.character(node)))
  }
  if (!is.call(node)) {
    kind <- if (is.character(node)) "string" else "number"
    return(list(kind = kind, text = deparse_literal(node)))
  }
  if (depth == 0) stop("it is nested too deeply")
  arguments <- if (is_sum(node)) list_summands(node) else as.list(node)[-1]
  keywords <- names(arguments) %||% character(length(arguments))
  callee <- node[[1]]
  list(
    kind = "call",
    text = if (is.name(callee)) as.character(callee) else deparse1(callee, backtick = TRUE),
    arguments = lapply(unname(arguments), build_syntax_tree, depth - 1),
    keywords = vapply(keywords, deparse_keyword, "")
  )
}

deparse_keyword <- function(key) if (nzchar(key)) deparse_literal(as.name(key)) else ""

# R nests a + b + c to the left, so a sum is flattened before its depth is counted.
is_sum <- function(node) is.call(node) && length(node) == 3 && identical(node[[1]], quote(`+`))

list_summands <- function(node) {
  summands <- list()
  while (is_sum(node)) {
    summands <- c(as.list(node)[3], summands)
    node <- node[[2]]
  }
  c(list(node), summands)
}

# The shortest text that R parses to the same `value`.
deparse_literal <- function(value) {
  short <- deparse1(value, backtick = TRUE)
  is_rounded <- is.double(value) && is.finite(value) && as.numeric(short) != value
  if (is_rounded) deparse1(value, control = "digits17") else short
}
