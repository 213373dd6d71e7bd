"""Abstract base classes for groups of selection methods that share an algorithm skeleton."""
