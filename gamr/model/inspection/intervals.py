"""Uncertainty of predictions: standard errors, intervals and posterior draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import stdtrit

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.text import format_count
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_choice, check_integer, create_generator
from gamr.errors import InputError, warn
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import compute_design_rows, find_excluded_coefficients
from gamr.model.inspection.new_observations import (
    draw_from_predictor,
    draw_observations,
    resolve_observation_weights,
)
from gamr.model.inspection.posterior import (
    Posterior,
    compute_normal_multiplier,
    compute_tail_probabilities,
)
from gamr.model.inspection.summary import fetch_fit_information
from gamr.model.inspection.training import EncodedRows, tabulate_rows
from gamr.prediction.means import FAMILY_INDEX

# Each end of a 95% interval then has 250 draws beyond it.
INTERVAL_DRAW_COUNT = 10_000
INTERVAL_COLUMNS = ["prediction", "se", "lower", "upper", "link", "link_se"]


def predict_interval(
    model: FittedModel,
    rows: pd.DataFrame,
    level: float,
    kind: str,
    offset: Any,
    sample_weight: Any,
    random_state: Any,
    classes: pd.Index | None,
) -> pd.DataFrame:
    """Predict ``rows``, with an interval for the mean or, by ``kind``, for a new observation.

    ``classes`` has the labels of a multiclass model, and is otherwise None.
    """
    check_choice("kind", kind, ("confidence", "prediction"))
    probabilities = compute_tail_probabilities(level)
    data, row_count = model.encode_rows(rows, offset), len(rows)
    model.check_inside_boundary(data, row_count)
    weights = None
    if kind == "prediction":
        if model.family.is_ordinal:
            raise InputError(
                "kind='prediction' does not apply to classes. predict_proba gives the distribution "
                "of a new observation, and posterior_draws(kind='observation') draws from it."
            )
        weights = resolve_observation_weights(model, sample_weight, row_count)
    if not row_count:
        return tabulate_rows(dict.fromkeys(INTERVAL_COLUMNS, np.empty((0, 1))), rows.index, classes)
    reply = model.call_r("compute_standard_errors", data=data, n_rows=row_count)
    (link, link_se), (mean, se) = reply["link"].values(), reply["response"].values()

    is_transformed = not (model.family.is_multiclass or model.family.has_composite_mean)
    if weights is None and is_transformed:
        lower, upper = _transform_interval(
            model, link, compute_normal_multiplier(level) * link_se, data.get(FAMILY_INDEX)
        )
    elif weights is not None and model.family.is_least_squares:
        fit = fetch_fit_information(model)
        sd = np.sqrt(se**2 + fit["scale"] / weights[:, None])
        lower, upper = (mean + stdtrit(fit["residual_df"], p) * sd for p in probabilities)
    else:
        draw_kind = "mean" if weights is None else "observation"
        chunks = _iter_draw_chunks(
            model, data, row_count, INTERVAL_DRAW_COUNT, draw_kind, weights, random_state
        )
        bounds = [
            np.nanquantile(chunk, probabilities, axis=2, method="inverted_cdf") for chunk in chunks
        ]
        lower, upper = np.concatenate(bounds, axis=1)

    if classes is not None:
        link, link_se = map(model.family.expand_link_to_classes, (link, link_se))
    columns = dict(zip(INTERVAL_COLUMNS, (mean, se, lower, upper, link, link_se), strict=True))
    return tabulate_rows(columns, rows.index, classes)


def draw_coefficients(model: FittedModel, n_draws: int, random_state: Any) -> pd.DataFrame:
    """Return ``n_draws`` posterior draws of the coefficients, one in each column."""
    draws = _draw_coefficient_matrix(model, n_draws, create_generator(random_state))
    draws[find_excluded_coefficients(model)] = 0
    return pd.DataFrame(draws, model.coefficients.index).rename_axis(columns="draw")


def draw_predictions(
    model: FittedModel,
    rows: pd.DataFrame,
    n_draws: int,
    kind: str,
    offset: Any,
    sample_weight: Any,
    random_state: Any,
    classes: pd.Index | None,
) -> pd.DataFrame:
    """Draw the linear predictor, the mean or a new observation of ``rows``, as ``kind`` says."""
    check_choice("kind", kind, ("mean", "link", "observation"))
    data, row_count = model.encode_rows(rows, offset), len(rows)
    model.check_inside_boundary(data, row_count)
    weights = None
    if kind == "observation":
        weights = resolve_observation_weights(model, sample_weight, row_count)
    chunks = list(_iter_draw_chunks(model, data, row_count, n_draws, kind, weights, random_state))
    draws = np.concatenate(chunks) if chunks else np.empty((0, 1, n_draws))
    if classes is None:
        table = pd.DataFrame(draws[:, 0], rows.index)
    elif kind == "observation" and model.family.is_ordinal:
        codes = draws[:, 0].astype(int) - model.family.first_class_code
        table = pd.DataFrame(classes.to_numpy()[codes], rows.index)
    else:
        draws = model.family.expand_link_to_classes(draws) if kind == "link" else draws
        table = pd.DataFrame(draws.reshape(-1, n_draws), rows.index.repeat(len(classes)))
        table = table.set_index(
            pd.Index(np.tile(classes, row_count), name=classes.name or "class"), append=True
        )
    return table.rename_axis(columns="draw")


def _transform_interval(
    model: FittedModel, link: FloatArray, margin: FloatArray, index: Any
) -> FloatArray:
    """Map the interval ``link`` ± ``margin`` to the scale of the mean."""
    bounds = [link - margin, link + margin]
    if model.family.link_function.is_one_sided:
        bounds = [np.where(bound * link > 0, bound, np.copysign(0, link)) for bound in bounds]
    means = np.sort(
        [model.call_r("apply_inverse_link", eta=bound, index=index) for bound in bounds], axis=0
    )
    return np.asarray(means.clip(*model.family.mean_bounds))


def _draw_coefficient_matrix(
    model: FittedModel, n_draws: int, generator: np.random.Generator
) -> FloatArray:
    posterior = Posterior.from_model(model)
    deviations = posterior.draw_deviations(check_integer("n_draws", n_draws, 1), generator)
    return posterior.mean[:, None] + deviations


def _iter_draw_chunks(
    model: FittedModel,
    data: EncodedRows,
    row_count: int,
    n_draws: int,
    kind: str,
    weights: FloatArray | None,
    random_state: Any,
) -> Iterator[FloatArray]:
    """Yield the draws for each chunk of ``data``, as an array of row × parameter × draw."""
    generator = create_generator(random_state)
    coefficients, invalid_count = _draw_coefficient_matrix(model, n_draws, generator), 0
    predictors = [r_indices - 1 for r_indices in model.call_r("get_predictor_columns")]
    min_mean, max_mean = model.family.mean_bounds
    for rows in iter_row_chunks(row_count, max(coefficients.shape) * len(predictors)):
        design, offsets = compute_design_rows(model, data, rows)
        links = [
            design[:, indices] @ coefficients[indices] + offset[:, None]
            for indices, offset in zip(predictors, offsets, strict=True)
        ]
        draws = np.stack(links, axis=2).reshape(-1, len(links))
        index = None
        if FAMILY_INDEX in data:
            index = np.asarray(data[FAMILY_INDEX])[rows].repeat(n_draws)
        if weights is not None and model.family.draws_from_predictor:
            chunk_weights = weights[rows].repeat(n_draws)
            draws = draw_from_predictor(model, draws[:, 0], chunk_weights, index, generator)
            yield draws.reshape(len(design), 1, n_draws)
            continue
        if kind != "link":
            draws = model.call_r("apply_inverse_link", eta=draws, index=index)
            is_invalid = ~((draws[:, 0] >= min_mean) & (draws[:, 0] <= max_mean))
            draws[is_invalid] = np.nan
            invalid_count += int(is_invalid.sum())
        if weights is not None:
            draws = draw_observations(model, draws, weights[rows].repeat(n_draws), generator)
        yield draws.reshape(len(design), n_draws, -1).swapaxes(1, 2)
    if invalid_count:
        warn(
            f"Link {model.family.link!r} gave an impossible mean in "
            f"{format_count(invalid_count, 'draw')} of {row_count * n_draws:,}, which count as "
            "missing. The default link of a count or proportion, and the log link of a positive "
            "target, cannot do so."
        )
