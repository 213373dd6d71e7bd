"""Holdout calibration of a fitted binary model, by a refit without some of its training rows."""

import numpy as np

from gamr._r import Factor
from gamr.data.columns import Column, recode_factor
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.training import TrainingRows
from gamr.model.metrics import Calibration

# The default test size of scikit-learn's train_test_split.
HOLDOUT_FRACTION = 0.25


def find_group_column(model: FittedModel) -> Column | None:
    """Return the factor of a random effect whose levels are held out whole, if there is one.

    Of several, that is the one with the fewest levels, in which the others may be nested.
    """
    factors = (
        column
        for column in model.columns
        if column.alias in model.random_aliases and HOLDOUT_FRACTION * len(column.levels) >= 1
    )
    return min(factors, key=lambda column: len(column.levels), default=None)


def calibrate_by_refit(model: FittedModel) -> Calibration | None:
    """Return the calibration of a refit of ``model``; None if either part has too few rows."""
    training = TrainingRows.from_model(model)
    factors = {alias: item for alias, item in training.data.items() if isinstance(item, Factor)}
    rng = np.random.default_rng(0)
    if (groups := find_group_column(model)) is None:
        is_test = rng.random(len(training)) < HOLDOUT_FRACTION
    else:
        ranks = rng.permutation(len(groups.levels))
        is_test = ranks[factors[groups.alias].codes] < round(HOLDOUT_FRACTION * len(ranks))
    for alias, values in factors.items():
        if alias not in model.random_aliases:  # A fixed effect has no value for a new level.
            is_test &= np.isin(values.codes, values.codes[~is_test])
    if not is_test.any():
        return None
    try:
        refit = model.refit_excluding_rows(is_test)
    except InputError:
        return None
    test = training[is_test].data
    for alias, reference in refit.fetch_training_columns().items():
        if isinstance(reference, Factor):
            test[alias] = recode_factor(reference, factors[alias][is_test])
    probability = refit.predict_encoded(test, int(is_test.sum()))
    weights = np.asarray(test[".weights"]) if model.has_weights else None
    return Calibration.from_predictions(np.asarray(test["y"]), probability, weights)
