# Usage: Rscript plain_map_loop.R plain_map.R MAX_FEATURES RESAMPLE.csv...
# Each file holds the fold, the target and the features. Prints each algorithm's seconds as CSV.

arguments <- commandArgs(TRUE)
source(arguments[1])
# A full loop would load these once, so that time must not be scaled up.
for (package in c("leaps", "glmnet", "mboost", "BMS", "BoomSpikeSlab", "pls", "ranger")) {
  loadNamespace(package)
}
seconds <- sapply(arguments[-(1:2)], function(path) {
  rows <- read.csv(path)
  runs <- run_plain_resample(rows[-(1:2)], rows[[2]], rows[[1]], as.integer(arguments[2]))
  sapply(runs, `[[`, "seconds")
})
write.csv(rowMeans(seconds))
