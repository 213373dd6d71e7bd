"""Option groups that commands share."""
