"""Generalized additive models from R's mgcv, and feature selection under a concurvity limit."""

from gamr._version import __version__ as __version__
from gamr.errors import GamrWarning, InputError, RError, RUnavailableError, RWarning

# Importing scikit-learn takes about a second, and neither the CLI nor a worker needs it to start.
lazy from gamr import datasets, selection
lazy from gamr.data.series import AR1
lazy from gamr.data.splitting import OutOfTime
lazy from gamr.estimators.calls import bam, gam, scasm
lazy from gamr.estimators.comparison import anova
lazy from gamr.estimators.gam import GAMClassifier, GAMRegressor
lazy from gamr.estimators.persistence import load
lazy from gamr.estimators.quantile import GAMQuantileRegressor
lazy from gamr.estimators.search import ExactSearch, HybridSearch
lazy from gamr.estimators.survival import GAMSurvival
lazy from gamr.reporting.plots.pairs import plot_pairs
lazy from gamr.studies.comparison.study import compare
lazy from gamr.studies.omitted_variables import omitted_variable_check
lazy from gamr.studies.path import concurvity_path
lazy from gamr.studies.selection_map.study import selection_map
lazy from gamr.studies.stability import stability

__all__ = [
    "AR1",
    "ExactSearch",
    "GAMClassifier",
    "GAMQuantileRegressor",
    "GAMRegressor",
    "GAMSurvival",
    "GamrWarning",
    "HybridSearch",
    "InputError",
    "OutOfTime",
    "RError",
    "RUnavailableError",
    "RWarning",
    "anova",
    "bam",
    "compare",
    "concurvity_path",
    "datasets",
    "gam",
    "load",
    "omitted_variable_check",
    "plot_pairs",
    "scasm",
    "selection",
    "selection_map",
    "stability",
]


def __dir__() -> list[str]:
    return list(__all__)
