# Minimum redundancy, maximum relevance, by mRMRe.

# Returns the indices of the selected columns of `x`, in order of selection.
select_by_mrmre <- function(x, y, feature_count) {
  thread_count <- mRMRe::get.thread.count()
  on.exit(mRMRe::set.thread.count(thread_count))
  mRMRe::set.thread.count(1)
  target <- ncol(x) + 1
  data <- mRMRe::mRMR.data(data = as.data.frame(cbind(x, y, deparse.level = 0)))
  filter <- mRMRe::mRMR.classic(
    data = data, target_indices = target, feature_count = feature_count
  )
  # mRMRe pads the solution with the target when no other feature can be scored.
  as.integer(setdiff(mRMRe::solutions(filter)[[1]], c(target, NA)))
}
