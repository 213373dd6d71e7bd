"""A search for the effect of a treatment: its confounders, their forms, and the estimates."""
