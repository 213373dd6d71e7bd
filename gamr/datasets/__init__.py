"""Simulated example data, and a reader for FRED-MD."""

from gamr.datasets.case_studies import make_scorecard, make_survey
from gamr.datasets.concurvity import make_concurvity
from gamr.datasets.fred_md import read_fred_md

__all__ = ["make_concurvity", "make_scorecard", "make_survey", "read_fred_md"]
