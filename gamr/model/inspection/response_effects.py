"""Partial effects on the scale of the response."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from scipy.special import expit, logit

from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.families.distributional import DistributionalFamily
from gamr.model.fitted import FittedModel
from gamr.model.inspection.averaged_terms import (
    append_averages,
    build_predictor_masks,
    join_indices,
)
from gamr.model.inspection.design import (
    FittedTerm,
    compute_term_design,
    compute_term_offset,
    list_fitted_terms,
)
from gamr.model.inspection.posterior import Posterior
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import EncodedRows

# The step of a slope, in standard errors of the linear predictor, so that it suits any unit.
SLOPE_STEP = 1e-3
# The probability of a middle class can peak inside an interval of the linear predictor, so it is
# evaluated at these points of the interval. It is flat at the peak, so few suffice.
INTERVAL_FRACTIONS = np.linspace(-1, 1, 17)

type Bands = dict[str, FloatArray]
type BandFunction = Callable[[Posterior, FloatArray], Bands]


class ResponseScale:
    """Maps a term, with the other terms at their training averages, to the model's parameters.

    Parameters
    ----------
    model : FittedModel
    classes : sequence or None
        A classifier's labels in model order.
    compute_bands : callable
        Returns the bands of a posterior's linear functions, given as the rows of a design.
    """

    def __init__(
        self, model: FittedModel, classes: Sequence[Any] | None, compute_bands: BandFunction
    ) -> None:
        if model.family.index_column:
            raise InputError(
                f"In family {model.family.name!r} each row has its own link, so a term has no "
                "single response scale. Use scale='link', or predict_interval at chosen rows."
            )
        self._model, self._classes, self._compute_bands = model, classes, compute_bands
        self._terms, self._masks = list_fitted_terms(model), build_predictor_masks(model)
        self._posterior = Posterior.from_model(model)

    def compute_term_bands(
        self, term: FittedTerm, data: EncodedRows, row_count: int
    ) -> dict[str, Bands]:
        """Return the bands at ``data`` of each parameter that depends on ``term``, by its name."""
        posterior, designs, eta = self._build_predictors(term, data, row_count)
        # The covariance of each linear predictor with each variable of the posterior.
        covariances = designs @ posterior.covariance
        steps = SLOPE_STEP * np.sqrt(np.vecdot(covariances, designs).clip(0))
        differences = []
        for step, unit in zip(steps, np.eye(len(steps)), strict=True):
            high, low = (self._evaluate(eta + sign * np.outer(step, unit)) for sign in (1, -1))
            differences.append({name: high[name] - low[name] for name in high})
        results = {}
        for name, estimate in self._evaluate(eta).items():
            slopes = _divide(np.array([difference[name] for difference in differences]), 2 * steps)
            if len(steps) == 1:
                link = self._compute_bands(posterior, designs[0])
                bands = self._transform_bands(link, eta, name)
                results[name] = {"estimate": estimate, "se": np.abs(slopes[0]) * link["se"]} | bands
            elif np.nan_to_num(slopes[list(term.predictor_indices)]).any():
                gradient = (slopes[:, :, None] * designs).sum(axis=0)
                linear = self._compute_bands(posterior, gradient)
                # The change of each linear predictor, for a unit change of the parameter.
                direction = _divide(np.vecdot(covariances, gradient), linear["se"] ** 2).T
                results[name] = {"estimate": estimate, "se": linear["se"]} | {
                    bound: expit(logit(estimate) + _divide(margin, estimate * (1 - estimate)))
                    if self._model.family.is_multiclass
                    else self._evaluate_bound(eta, margin[:, None] * direction, name)
                    for bound, margin in _compute_margins(linear).items()
                }
        return results

    def _transform_bands(self, link: Bands, eta: FloatArray, name: str) -> Bands:
        """Return the extremes of the parameter ``name`` over each interval of ``link``."""
        fractions = INTERVAL_FRACTIONS if self._model.family.is_ordinal else (-1, 1)
        bounds = {}
        for bound, margin in _compute_margins(link).items():
            values = [self._evaluate_bound(eta, f * margin[:, None], name) for f in fractions]
            bounds[bound] = (np.min if bound.startswith("lower") else np.max)(values, axis=0)
        return bounds

    def _build_predictors(
        self, term: FittedTerm, data: EncodedRows, row_count: int
    ) -> tuple[Posterior, FloatArray, FloatArray]:
        """Return a posterior, each linear predictor's design in it, and their values by column."""
        model, masks = self._model, self._masks
        # The columns of s(x, by = g) also determine the terms g and s(x).
        varying = [other for other in self._terms if set(other.columns) <= set(term.columns)]
        indices = join_indices(varying)
        design = np.hstack([compute_term_design(model, t, data, row_count) for t in varying])
        offsets = np.zeros((row_count, len(masks)))
        for other in self._terms:
            if other in varying:
                offset = compute_term_offset(model, other, data, row_count)
                offsets[:, other.predictor_indices] += offset[:, None]
            elif other.is_soap_film:
                offsets[:, other.predictor_indices] += compute_mean_offset(model, other)
        averages = np.eye(len(masks))
        if model.family.is_survival:  # The hazard is relative to that of the average row.
            assert model.design_means is not None
            design, averages = design - model.design_means[indices], np.zeros_like(averages)
        designs = np.array(
            [
                np.hstack([design * mask[indices], np.tile(average, (row_count, 1))])
                for mask, average in zip(masks, averages, strict=True)
            ]
        )
        posterior = append_averages(model, self._posterior, indices, masks)
        return posterior, designs, (designs @ posterior.mean).T + offsets

    def _evaluate_bound(self, eta: FloatArray, shift: FloatArray, name: str) -> FloatArray:
        family, bound = self._model.family, eta + shift
        if family.link_function.is_one_sided:
            first = eta[:, 0]
            bound[:, 0] = np.where(bound[:, 0] * first <= 0, np.copysign(0, first), bound[:, 0])
        values = self._evaluate(bound)[name]
        return values.clip(*family.mean_bounds) if name == family.prediction_name else values

    def _evaluate(self, eta: FloatArray) -> dict[str, FloatArray]:
        """Return the parameters at ``eta``, under the names of ``predict_parameters``."""
        model, family = self._model, self._model.family
        if family.is_survival:
            return {"hazard_ratio": np.exp(eta[:, 0])}
        # R's inverse links reject NaN, as outside a soap film, and an empty vector.
        is_defined = np.isfinite(eta).all(axis=1)
        valid = np.vstack([eta[is_defined], np.ones(eta.shape[1])])
        if isinstance(family, DistributionalFamily):
            columns = model.call_r("compute_parameter_columns", eta=valid)
        else:
            means = model.call_r("apply_inverse_link", eta=valid).T
            names = [f"mean_{name}" for name in family.target_names] or [family.prediction_name]
            if self._classes is not None:
                names = [f"probability_{label}" for label in self._classes][-len(means) :]
            columns = dict(zip(names, means, strict=True))
        padded = {name: np.full(len(eta), np.nan) for name in columns}
        for name, values in columns.items():
            padded[name][is_defined] = values[:-1]
        return padded


@cache_row_summary("mean_offset")
def compute_mean_offset(model: FittedModel, term: FittedTerm) -> FloatArray:
    """Return the training mean of `compute_term_offset`, as an array of one element."""
    offset = compute_term_offset(model, term, model.fetch_training_columns(), len(model.index))
    return np.asarray(offset.mean(keepdims=True))


def _compute_margins(bands: Bands) -> Bands:
    """Return the signed distance of each bound in ``bands`` from the estimate."""
    bounds = [name for name in bands if name not in ("estimate", "se")]
    return {name: bands[name] - bands["estimate"] for name in bounds}


def _divide(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Return the quotient, which is 0 where ``denominator`` is."""
    return np.asarray(numerator / np.where(denominator == 0, np.inf, denominator))
