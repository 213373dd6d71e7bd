# Plain mgcv as a peer of peer_speed.py. The protocol is that of peer_server.py.

suppressMessages(library(mgcv))
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- jsonlite::fromJSON(line)
  rows <- read.csv(request$table_path)
  if (!is.null(request$group)) rows[[request$group]] <- factor(rows[[request$group]])
  formula <- reformulate(request$formula, "y")
  family <- match.fun(request$family)()
  duration <- system.time(
    model <- if (request$task == "large") {
      bam(formula, family, rows, discrete = TRUE)
    } else {
      gam(formula, family, rows, method = "REML")
    }
  )
  reply <- list(
    seconds = duration[["user.self"]] + duration[["sys.self"]],
    predictions = c(predict.gam(model, head(rows, request$compared_row_count), type = "response"))
  )
  cat(jsonlite::toJSON(reply, auto_unbox = TRUE, digits = I(17)), "\n")
  flush(stdout())
}
