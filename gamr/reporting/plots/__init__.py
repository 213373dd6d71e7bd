"""Matplotlib figures of tables and records."""
