"""Verification of a predictor's forms against ``predict.gam``, at rows that are not the user's."""

import logging
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.errors import RError, RWarning
from gamr.model.predictor.r_evaluation import REvaluator
from gamr.prediction.expressions import Columns, evaluate_tree
from gamr.prediction.predictor import Predictor
from gamr.prediction.terms import Term, find_nonfinite_rows

logger = logging.getLogger(__name__)

# A wrong form is wrong in whole pieces or levels, of which this many rows meet most.
PROBE_ROW_COUNT = 100
# Rows are drawn this many times over, because a formula's expressions can be undefined in most.
OVERSAMPLING = 10
# Relative to the largest spread of a term. A form aims at 1e-8, and mgcv's own rounding error
# exceeds that for a skewed column.
TOLERANCE = 1e-6


def remove_inexact_forms(
    fields: Mapping[str, Any], evaluator: REvaluator, random_aliases: Collection[str]
) -> dict[str, Any]:
    """Return a predictor's ``fields`` without each form that differs from ``evaluator``'s value.

    The factors in ``random_aliases`` are also checked at a new level.
    """
    predictor = Predictor(fields)
    terms = [term for term in predictor.terms if term.form is not None]
    exact_labels, eta = set(), np.repeat(predictor.intercepts[:, None], PROBE_ROW_COUNT, axis=1)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RWarning):
        data, row_count = _draw_probe_rows(predictor, evaluator, random_aliases)
        if expected := _compute_expected_terms(evaluator, terms, data, row_count):
            scale = max(np.ptp(values) for values in expected.values())
            actual = predictor.evaluate_terms(terms, data, row_count)
            for term, values in zip(terms, actual, strict=True):
                if _is_close(values, expected[term.label], scale):
                    exact_labels.add(term.label)
                    eta[term.predictors, :row_count] += values
                else:
                    logger.info("The form of %s is inexact, so R evaluates it", term.name)
        has_exact_mean = _is_mean_exact(predictor, evaluator, eta)
    return {
        **fields,
        "terms": [
            term if term["label"] in exact_labels else term | {"form": None}
            for term in fields["terms"]
        ],
        "mean": fields["mean"] if has_exact_mean else None,
    }


def _draw_probe_rows(
    predictor: Predictor, evaluator: REvaluator, random_aliases: Collection[str]
) -> tuple[Columns, int]:
    """Return rows inside and outside the training ranges, in which all expressions are finite."""
    generator, count = np.random.default_rng(0), PROBE_ROW_COUNT * OVERSAMPLING
    data: dict[str, Any] = {".offset": generator.uniform(size=count)}
    for column in evaluator.columns:
        shape = (count, len(column.members)) if column.members else (count,)
        if column.levels:
            accepts_new_levels = column.alias in random_aliases and not column.members
            data[column.alias] = generator.integers(-accepts_new_levels, len(column.levels), shape)
            continue
        low, high = evaluator.ranges[column]
        fractions = generator.uniform(size=shape)
        # In every second row, half of the values are up to half the range outside it.
        fractions[1::2] = 2 * fractions[1::2] - 0.5
        data[column.alias] = low + (high - low) * fractions
    is_valid = np.ones(count, dtype=bool)
    for expression in predictor.expressions.values():
        is_valid &= ~find_nonfinite_rows(evaluate_tree(expression.tree, data))
    rows = np.flatnonzero(is_valid)[:PROBE_ROW_COUNT]
    return {alias: values[rows] for alias, values in data.items()}, len(rows)


def _compute_expected_terms(
    evaluator: REvaluator, terms: Sequence[Term], data: Columns, row_count: int
) -> dict[str, FloatArray]:
    """Return R's values of ``terms`` by label; none if R cannot evaluate the rows ``data``."""
    if not (terms and row_count):
        return {}
    try:
        return evaluator.compute_terms([term.label for term in terms], data, row_count)
    except RError as error:
        logger.info("No form can be verified, so R evaluates every term: %s", error)
        return {}


def _is_mean_exact(predictor: Predictor, evaluator: REvaluator, eta: FloatArray) -> bool:
    assert predictor.mean is not None
    index = np.arange(eta.shape[1]) % len(predictor.mean.links) + 1.0
    actual, expected = predictor.mean.evaluate(eta, index), evaluator.compute_mean(eta, index)
    # Far outside the data, a mean can overflow in one implementation before the other.
    is_finite = np.isfinite(expected)
    if not is_finite.any():
        return True
    return _is_close(actual[is_finite], expected[is_finite], scale=1)


def _is_close(actual: FloatArray, expected: FloatArray, scale: float) -> bool:
    return bool(np.allclose(actual, expected, TOLERANCE, TOLERANCE * scale))
