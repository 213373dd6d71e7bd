"""Task execution: workers, checkpoints and progress bars."""
