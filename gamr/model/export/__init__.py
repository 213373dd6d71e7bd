"""Exports of a fitted model to plain R: a script with its data, and an RDS file."""
