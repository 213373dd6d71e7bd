"""The scikit-learn layer: GAM estimators, searches, model files and reports."""
