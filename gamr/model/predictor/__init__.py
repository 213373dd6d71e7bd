"""Derivation of a `Predictor` from mgcv's object, its verification, and its fallback to R."""
