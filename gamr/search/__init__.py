"""The search for the best feasible subset of features. `api.run_search` is the entry point."""
