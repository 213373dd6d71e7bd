"""Input data: validation, encoding, missing values, column exclusions and splitting."""
