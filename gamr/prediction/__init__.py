"""Prediction from a fitted model's arrays, with numpy and the standard library only."""
