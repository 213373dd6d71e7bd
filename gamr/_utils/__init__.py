"""Utilities that depend only on ``gamr.errors``."""
