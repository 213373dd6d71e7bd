"""The rules, which define the best subset: its terms, its score and its significance limit."""
