"""Numerical routines and fitted predictors that selection methods share."""
