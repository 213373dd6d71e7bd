"""The selection methods. Every module here is imported by `gamr.selection.discovery`."""
