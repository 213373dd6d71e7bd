"""Computation of the output table of ``gamr predict``."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.name_matching import find_name
from gamr.cli.io.identifiers import infer_workbook_type
from gamr.cli.io.prediction_input import PredictionInput
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.model_files import SavedDataOptions
from gamr.cli.options.prediction import PredictionArguments
from gamr.errors import InputError
from gamr.prediction.scorer import Scorer
lazy from gamr.data.columns import Column
lazy from gamr.estimators.restoration import Estimator


def score_file(
    estimator: Estimator,
    path: Path,
    read_options: ReadOptions,
    arguments: PredictionArguments,
) -> pd.DataFrame:
    """Predict each valid row of ``path``. The column "problem" has the error of each other row."""
    scorer = estimator.get_scorer()
    encoder = scorer.encoder
    saved_options = SavedDataOptions.from_estimator(estimator)
    offset, exposure, exclude = arguments.offset, arguments.exposure, arguments.exclude
    if offset is None and exposure is None:
        offset, exposure = saved_options.offset, saved_options.exposure
    if encoder.has_offset != bool(offset or exposure):
        requirement = "needs --offset or --exposure" if encoder.has_offset else "has no offset"
        raise InputError(f"This model {requirement}.")
    _, feature_columns = scorer.predictor.resolve_excluded_terms(exclude)
    required_columns = list(dict.fromkeys([*feature_columns, *filter(None, [offset, exposure])]))
    if arguments.times:
        if scorer.estimator_name != "GAMSurvival" or exclude or arguments.unseen != "raise":
            raise InputError(
                "--at-time needs a model that was fitted with --event, and takes no --exclude or "
                "--unseen. Omit --at-time or those options."
            )
        if not hasattr(estimator, "predict_survival_function"):
            raise InputError(
                "--at-time needs gamr's Python dependencies. Install gamr without --no-deps, or "
                "omit --at-time."
            )
        if (strata := estimator.get_params()["strata"]) and strata not in required_columns:
            required_columns.append(strata)
            labels = pd.Series(estimator.get_fit_state().strata, name=strata)
            if (column := Column.from_series(labels, len(encoder.columns))).levels:
                encoder = replace(encoder, columns=(*encoder.columns, column))
    read_options = replace(
        read_options,
        na=(*read_options.na, *saved_options.na),
        letter_case=read_options.letter_case or saved_options.letter_case,
    )
    rows = PredictionInput(
        path,
        read_options,
        encoder,
        required_columns,
        arguments.id_columns,
        unseen=arguments.unseen,
    )
    if exposure:
        exposures = rows.frame[exposure]
        rows.reject_rows(
            exposures[exposures <= 0], lambda _: f"The exposure {exposure!r} is not positive."
        )
    adverse = _resolve_adverse(scorer, arguments.adverse) if arguments.reason_count else None
    options: dict[str, Any] = {"exclude": exclude, "unseen": arguments.unseen}

    def score_rows(frame: pd.DataFrame) -> pd.DataFrame:
        total_offset = None
        if encoder.has_offset:
            log_exposure = np.log(frame[exposure]) if exposure else 0
            total_offset = (frame[offset] if offset else 0) + log_exposure
        table = _tabulate_predictions(scorer, frame, total_offset, **options)
        if arguments.times:
            curves = estimator.predict_survival_function(frame, offset=total_offset)
            for time in arguments.times:
                table[f"survival_{time:.15g}"] = [curve(time) for curve in curves]
        if arguments.reason_count:
            reasons = scorer.rank_reasons(frame, arguments.reason_count, adverse, **options)
            table = table.join(reasons)
        return table

    tables = _predict_with_bisection(score_rows, rows.frame[rows.row_errors == ""], rows)
    return _assemble_output(tables, rows)


def _resolve_adverse(scorer: Scorer, requested: str | None) -> Any:
    """Convert the text of --adverse to an outcome, and validate it before any row is scored."""
    adverse: Any = requested
    if requested and scorer.classes is not None:
        classes = {str(label): label for label in scorer.sorted_classes}
        adverse = classes[find_name(classes, requested, kind="class")]
    scorer.get_adverse_sign(adverse)
    return adverse


def _tabulate_predictions(
    scorer: Scorer, frame: pd.DataFrame, offset: Any, **options: Any
) -> pd.DataFrame:
    if scorer.classes is None:
        predictions = scorer.predict_response(frame, offset, **options)
        if names := scorer.target_names:
            return pd.DataFrame(predictions, frame.index, [f"prediction_{name}" for name in names])
        return pd.DataFrame({"prediction": predictions}, frame.index)
    classes = scorer.sorted_classes
    probabilities = scorer.predict_probabilities(frame, offset, **options)
    table = pd.DataFrame(probabilities, frame.index, [f"probability_{label}" for label in classes])
    table.insert(0, "prediction", scorer.select_classes(probabilities).astype(object))
    return table.astype({"prediction": object})


def _predict_with_bisection(
    score_rows: Callable[[pd.DataFrame], pd.DataFrame], frame: pd.DataFrame, rows: PredictionInput
) -> list[pd.DataFrame]:
    """Score ``frame``, bisecting it to isolate the rows outside the formula's or link's domain.

    The error of each such row is stored in ``rows``.
    """
    try:
        return [score_rows(frame)] if len(frame) else []
    except InputError as error:
        if midpoint := len(frame) // 2:
            return [
                *_predict_with_bisection(score_rows, frame[:midpoint], rows),
                *_predict_with_bisection(score_rows, frame[midpoint:], rows),
            ]
        rows.row_errors[frame.index] = str(error)
        return []


def _assemble_output(tables: list[pd.DataFrame], rows: PredictionInput) -> pd.DataFrame:
    if tables:
        table = pd.concat(tables).reindex(rows.frame.index)
    else:
        table = rows.frame[[]].assign(prediction=np.nan)
    table = table.assign(problem=rows.row_errors.mask(rows.row_errors == ""))
    ids: dict[str, pd.Series] = {}
    for source_name, column in rows.ids.items():
        name = str(source_name)
        while name in ("row", *table, *ids) or (name != source_name and name in rows.ids):
            name += "_"
        ids[name] = infer_workbook_type(column) if column.dtype == object else column
    return pd.DataFrame(ids, table.index).join(table).rename_axis("row").reset_index()
