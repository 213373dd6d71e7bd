"""Comparison of selection methods on one train/test split."""
