"""Plain-text summaries of records."""
