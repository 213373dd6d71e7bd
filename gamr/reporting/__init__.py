"""Rendering of tables and records as text, plots and HTML. Nothing here fits or searches."""
