"""One GAM: its specification, fit, inspection and export. Independent of scikit-learn's API."""
