"""R's fitted model as data: its conversion to a tree, validation and rebuilding."""
