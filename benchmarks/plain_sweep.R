# Plain mgcv for sweep.py: Rscript plain_sweep.R DATA [fit|predict]. Without a command, each line of
# input names a task, and is answered with the seconds that it took.

suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE)
stored <- paste0(arguments[1], ".rds")
fit <- function(formula = y ~ s(a) + s(b) + s(c) + kind) {
  gam(formula, poisson, rows, method = "REML")
}
draw_to_pdf <- function(code) {
  pdf(paste0(arguments[1], ".pdf"))
  on.exit(dev.off())
  capture.output(code)
}
# The panels of gam.check(), without its k.check(), and with as many simulations as gamr makes.
draw_checks <- function(model) {
  par(mfrow = c(2, 2))
  qq.gam(model, rep = 39)
  plot(model$linear.predictors, residuals(model))
  hist(residuals(model))
  plot(fitted(model), model$y)
}

if (identical(arguments[2], "fit")) {
  model <- fit()
  print(summary(model))
  saveRDS(model, stored)
} else if (identical(arguments[2], "predict")) {
  write.csv(predict(readRDS(stored), rows, type = "response"))
} else {
  model <- fit()
  smaller <- fit(y ~ s(a) + kind)
  input <- file("stdin", "r")
  while (length(task <- readLines(input, 1))) {
    start <- Sys.time()
    switch(task,
      fit = fit(),
      predict = predict(model, rows, type = "response"),
      predict_interval = predict(model, rows, se.fit = TRUE),
      contributions = predict(model, rows, type = "terms"),
      summary = capture.output(summary(model)),
      concurvity = concurvity(model),
      k_check = k.check(model),
      residuals = residuals(model),
      cooks_distance = cooks.distance(model),
      posterior_draws = exp(
        predict(model, rows, type = "lpmatrix") %*% t(rmvn(200, coef(model), model$Vp))
      ),
      anova = list(anova(smaller, model), AIC(smaller, model)),
      plot = draw_to_pdf(plot(model, pages = 1, all.terms = TRUE, rug = TRUE)),
      plot_diagnostics = draw_to_pdf(draw_checks(model)),
      save = saveRDS(model, stored),
      load = predict(readRDS(stored), rows[1, ]),
      stop("There is no task ", task)
    )
    cat(as.numeric(Sys.time() - start, units = "secs"), "\n")
    flush(stdout())
  }
}
