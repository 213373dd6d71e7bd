"""Parsing, validation and compilation of mgcv formulas."""
