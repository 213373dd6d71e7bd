"""Analyses that run many searches or fits: paths, stability, comparisons and selection maps."""
