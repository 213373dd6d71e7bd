# Average marginal effects by R's marginaleffects, for marginal_effects_parity.py.
# Arguments: a CSV file, then pairs of a formula and a family. Prints a CSV table.

arguments <- commandArgs(TRUE)
suppressMessages(library(mgcv))
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
cases <- matrix(arguments[-1], 2)
tables <- lapply(seq_len(ncol(cases)), function(i) {
  model <- eval(str2lang(sprintf("gam(%s, %s, data, method = 'REML')", cases[1, i], cases[2, i])))
  # The default step in a coefficient, 1.5e-8 of its value, leaves rounding errors of up to 0.1% in
  # the standard error of a slope.
  derivative <- list("fdcenter", eps = 1e-5)
  effects <- marginaleffects::avg_slopes(model, newdata = data, numderiv = derivative)
  cbind(case = i, as.data.frame(effects)[c("term", "contrast", "estimate", "std.error")])
})
write.csv(do.call(rbind, tables), row.names = FALSE)
