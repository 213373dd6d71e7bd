"""The algorithms that choose which subsets mgcv evaluates."""
