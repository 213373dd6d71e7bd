"""Tables that describe a `FittedModel`."""
