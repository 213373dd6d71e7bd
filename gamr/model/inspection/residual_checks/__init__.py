"""Simulation-based checks of residuals, calibrated for the fit to the same rows."""
