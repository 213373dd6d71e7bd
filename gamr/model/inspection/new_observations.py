"""The distribution of a new observation, given its mean."""

from typing import Any

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray
from gamr.data.dataset import to_numbers, to_series
from gamr.errors import InputError
from gamr.model.families.base import WeightType
from gamr.model.fitted import FittedModel
from gamr.model.inspection.posterior import derive_r_seed
from gamr.model.inspection.row_summaries import cache_row_summary


def resolve_observation_weights(
    model: FittedModel, sample_weight: Any, row_count: int
) -> FloatArray:
    """Check that new observations have a distribution, and return their prior weights."""
    family = model.family
    if family.simulation_limitation:
        raise InputError(
            f"Family {family.name!r} {family.simulation_limitation}, so it gives no interval or "
            "draws for a new observation. Use the default kind, which describes the mean."
        )
    has_rates, has_unequal_weights = describe_training_weights(model)
    weights_affect_distribution = has_rates or family.weight_type is not WeightType.LIKELIHOOD
    if sample_weight is None:
        if weights_affect_distribution and has_unequal_weights:
            raise InputError(
                "The model was fitted with weights, so the variance of a new observation depends "
                "on its weight. Pass sample_weight= with one value for each row."
            )
        return np.ones(row_count)
    if not weights_affect_distribution:
        raise InputError(
            f"In family {family.name!r} a weight does not change how an observation is "
            "distributed. Omit sample_weight=."
        )
    weights = to_numbers(to_series(sample_weight, row_count, "sample_weight"), "sample_weight")
    are_trials = family.weight_type is WeightType.TRIALS
    if not (weights > 0).all() or (are_trials and (weights % 1).any()):
        expected = "a whole number of trials" if are_trials else "a positive number"
        raise InputError(f"sample_weight must be {expected} in every row.")
    return weights


@cache_row_summary("weights")
def describe_training_weights(model: FittedModel) -> BoolArray:
    """Return whether the weights are the exposures of rates, and whether any differs from 1."""
    training = model.fetch_training_columns()
    has_rates = model.family.has_rates(np.asarray(training["y"]))
    return np.array([has_rates, np.any(training.get(".weights", 1) != 1)])


def draw_from_predictor(
    model: FittedModel,
    eta: FloatArray,
    weights: FloatArray,
    index: FloatArray | None,
    generator: np.random.Generator,
) -> FloatArray:
    """Draw one observation for each linear predictor in ``eta``, of the family at ``index``."""
    seed = derive_r_seed(generator)
    draws = model.call_r("draw_from_predictor", eta=eta, weights=weights, seed=seed, index=index)
    return np.asarray(draws, dtype=float)


def draw_observations(
    model: FittedModel, means: FloatArray, weights: FloatArray, generator: np.random.Generator
) -> FloatArray:
    """Draw one observation for each row of ``means`` with mgcv's generator. NaN gives NaN."""
    width = len(model.family.target_names) or 1
    draws, is_valid = np.full((len(means), width), np.nan), ~np.isnan(means[:, 0])
    draws[is_valid] = model.call_r(
        "draw_observations",
        mean=means[is_valid],
        weights=weights[is_valid],
        weights_are_trials=model.family.weight_type is WeightType.TRIALS,
        seed=derive_r_seed(generator),
    )
    return draws
