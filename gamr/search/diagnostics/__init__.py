"""The reasons why features are selected or excluded."""
