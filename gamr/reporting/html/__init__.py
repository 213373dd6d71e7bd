"""Results as self-contained HTML pages, and as fragments for notebooks."""
