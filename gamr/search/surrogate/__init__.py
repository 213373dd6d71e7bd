"""A fast approximation of mgcv's fits. It orders subsets, and is never reported."""
