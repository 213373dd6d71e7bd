"""Block HSIC-Lasso, with the kernels and the non-negative LARS of pyHSICLasso."""

import threading
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
lazy from pyHSICLasso.hsic_lasso import compute_kernel
lazy from pyHSICLasso.nlars import nlars

from gamr._r import Factor
from gamr._utils.seeds import seed_global_generator
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.errors import InputError, RError
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.cross_validation import (
    RULE_CONSTRAINT,
    compute_mean_deviance,
    select_best_index,
)
from gamr.selection.data import Fold, SelectionData
from gamr.selection.numerics.hsic import build_kernel_inputs
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import FITTER_CONSTRAINT, fit_standard_gam, resolve_fitter

# pyHSICLasso's defaults.
BLOCK_SIZE, PERMUTATION_COUNT = 20, 3
# Each tuned count costs one GAM per fold.
MAX_TUNED_COUNT = 20
# Smaller weights are single-precision rounding error.
MIN_WEIGHT = 1e-8
# True relevances are non-negative, so LARS never gives weight to a column with this one.
EXCLUDED_RELEVANCE = -1

_global_rng_lock = threading.Lock()


@register(compare={})
class HSICLasso(BaseSelectionMethod):
    """Approximate the target's kernel by a sparse, non-negative sum of the features' kernels.

    Parameters
    ----------
    max_features : int, optional
        The number of features to request; fewer are selected if the others get zero weight. By
        default, cross-validation of the standard GAM selects a count from 1 to min(p − 1, 20).
    cv : int or splitter, default=5
        The cross-validation folds.
    rule : {"min", "one_se"}, default="min"
        Use the count with the lowest deviance, or the smallest within one standard error of it.
    fitter : {"auto", "gam", "bam"}, default="auto"
        mgcv's fitting function; "auto" uses discrete ``bam`` where ``gam`` would be slow.

    Attributes
    ----------
    weights_ : dict
        The weight of each selected feature.
    cv_loss_ : dict
        The held-out deviance per row, by feature count. Empty if the count was not tuned.
    """

    kind = "filter"
    parameter_constraints: ClassVar = {"rule": RULE_CONSTRAINT, "fitter": FITTER_CONSTRAINT}

    cv: Any = 5
    rule: str = "min"
    fitter: str = "auto"

    def _select_features(self, data: SelectionData) -> SelectionResult:
        feature_count = len(data.feature_names)
        default_count = min(feature_count - 1, MAX_TUNED_COUNT) or 1
        max_count = min(self.max_features or default_count, feature_count)
        path, cv_loss = compute_weights_by_count(data, max_count), {}
        weights = path[-1]
        if self.max_features is None and max_count > 1:
            # All counts use one fitter, so that their losses are comparable.
            fitter = resolve_fitter(data.space, weights, self.fitter)
            losses = np.array([_compute_fold_losses(f, max_count, fitter) for f in data.folds])
            if not np.isfinite(losses.mean(axis=0)).any():
                raise InputError(
                    "HSICLasso cannot tune max_features: for every count, the GAM of some fold "
                    "could not be fitted or scored. Set max_features, or use more rows."
                )
            cv_loss = dict(enumerate(losses.mean(axis=0).tolist(), start=1))
            weights = path[select_best_index(losses, self.rule)]
        attributes = {"weights": weights, "cv_loss": cv_loss}
        return SelectionResult(list(weights), fitted_attributes=attributes)


def _compute_fold_losses(fold: Fold, max_count: int, fitter: str) -> list[float]:
    @cache
    def compute_loss(names: frozenset[str]) -> float:
        try:
            model = fit_standard_gam(fold.train.space, names, fitter)
        except InputError, RError:  # For example, more coefficients than rows.
            return np.inf
        predictions = model.predict_encoded(fold.test.values, fold.test.n_rows)
        return compute_mean_deviance(fold.test, predictions)

    path = compute_weights_by_count(fold.train, max_count)
    return [compute_loss(frozenset(weights)) for weights in path]


def compute_weights_by_count(data: SelectionData, max_count: int) -> list[dict[str, float]]:
    """Return the weights, in descending order, for each count from 1 to `max_count`."""
    names = data.feature_names
    steps = _fit_lars_path(data, min(max_count, len(names))) if names else np.empty((1, 0))
    sizes = (steps > MIN_WEIGHT).sum(axis=1)

    def get_weights(count: int) -> dict[str, float]:
        weights = steps[(sizes >= count).argmax() if sizes.max() >= count else -1]
        order = np.argsort(-weights, kind="stable")[:count]
        return {names[i]: float(weights[i]) for i in order if weights[i] > MIN_WEIGHT}

    return [get_weights(count) for count in range(1, max_count + 1)]


def _fit_lars_path(data: SelectionData, max_count: int) -> FloatArray:
    """Return the feature weights, with one row per LARS step."""
    *features, target = build_kernel_inputs(data)
    target_kernel = _compute_block_kernel(target)
    # nlars fails when no column remains to be added, so one padding column is appended.
    kernels = np.zeros((len(features) + 1, len(target_kernel)), np.float32)
    relevances = np.full(len(kernels), EXCLUDED_RELEVANCE, np.float32)
    for i, feature in enumerate(features):
        kernel = _compute_block_kernel(feature)
        relevance = kernel @ target_kernel
        # nlars also fails on duplicate kernels (one quantity in two units), so the first is kept.
        possible_duplicates = np.flatnonzero(abs(relevances[:i] - relevance) < 1e-5)
        if all(np.linalg.norm(kernels[j] - kernel) > 1e-3 for j in possible_duplicates):
            kernels[i], relevances[i] = kernel, relevance
    path = nlars(kernels.T, relevances[:, None], max_count, max_neighbors=0)[0]
    return np.asarray(path[:-1].T)


def _compute_block_kernel(values: EncodedValues) -> NDArray[np.float32]:
    """Return the centered block kernel matrices of `values`, flattened to a unit vector."""
    row, kind = (values.codes, "Delta") if isinstance(values, Factor) else (values, "Gaussian")
    block_size = min(BLOCK_SIZE, len(row))
    block_count, skipped_count = divmod(len(row), block_size)
    permutation_count = PERMUTATION_COUNT if block_count > 1 else 1
    with _global_rng_lock, seed_global_generator(0):  # pyHSICLasso reseeds that generator.
        kernel = compute_kernel(row[None], kind, block_size, permutation_count, skipped_count)
    return np.asarray(kernel / np.sqrt(block_count * permutation_count), dtype=np.float32)
