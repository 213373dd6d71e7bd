"""``gamr fit``: fit one GAM to a file."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
lazy import pandas as pd

from gamr.cli.examples import format_examples
from gamr.cli.io.console import print_to_stderr
from gamr.cli.job import JobCommand
from gamr.cli.options.column_lists import COLUMN_LIST_METAVAR, find_column_tuples
from gamr.cli.options.common import report_option
from gamr.cli.options.data import DataArguments, add_data_options, event_option, response_options
from gamr.cli.options.model import ModelArguments, model_options
from gamr.cli.options.target import TargetArguments, order_classes, target_options
from gamr.cli.records import format_record, print_json_with_record
from gamr.errors import InputError
lazy from gamr._utils.name_matching import find_column
lazy from gamr._utils.text import format_count
lazy from gamr.cli.data_loading import build_training_dataset, read_training_table
lazy from gamr.cli.model_files import restore_integer_classes, write_model_files
lazy from gamr.data.columns import Column
lazy from gamr.data.dataset import Dataset
lazy from gamr.data.exclusions import ExclusionReason, find_excluded_columns
lazy from gamr.data.missing import MissingValueEncoder
lazy from gamr.data.series import list_series_columns
lazy from gamr.estimators.gam import GAMClassifier, GAMRegressor
lazy from gamr.estimators.gam_base import BaseGAM
lazy from gamr.estimators.quantile import GAMQuantileRegressor
lazy from gamr.estimators.reports import build_model_page
lazy from gamr.estimators.survival import GAMSurvival
lazy from gamr.model.families import (
    is_auto_family,
    is_classifier_family,
    resolve_regressor_family_name,
)
lazy from gamr.model.families.cox import CoxProportionalHazards
lazy from gamr.model.spec_builder import list_formula_columns

# Column names that declare an identifier, and those that pandas and R give to row labels.
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?id|row([\W_]?(id|names?|no|num|number))?|index|idx|unnamed: 0|\.\.\.1)"
    r"|.*[a-z]I[dD]"
)


@click.command(
    "fit",
    cls=JobCommand,
    epilog=format_examples(
        "gamr fit data.csv --target y --formula 's(age) + sex' --save model.gamr",
        "gamr fit trial.csv --target months --event died --report report.html",
    ),
)
@add_data_options(response_options, event_option)
@click.option(
    "--strata", metavar="COLUMN", help="With --event, each value has its own baseline hazard."
)
@click.option(
    "--formula",
    "formulas",
    multiple=True,
    help="mgcv's right-hand side, such as 's(age) + sex'. By default each column gets a term. "
    "Repeat for a family with several linear predictors.",
)
@click.option(
    "--keep",
    metavar="COLUMN",
    multiple=True,
    help="Give this column of consecutive integers a term, as a quantity. Repeatable.",
)
@click.option(
    "--interaction",
    "interactions",
    metavar=COLUMN_LIST_METAVAR,
    multiple=True,
    help="Add the interaction of these two columns to their own terms. Repeatable.",
)
@click.option(
    "--joint",
    metavar=COLUMN_LIST_METAVAR,
    multiple=True,
    help="Give two or three numeric columns one surface instead of their own terms. Repeatable.",
)
@target_options
@model_options
@click.option("--method", default="REML", help="The smoothing parameter estimation method.")
@click.option(
    "--fitter", type=click.Choice(["gam", "bam"]), default="gam", help="bam is for large data."
)
@click.option(
    "--quantile",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Model this quantile of the target with qgam, instead of its mean.",
)
@report_option
def fit_model(
    data: DataArguments,
    formulas: tuple[str, ...],
    keep: tuple[str, ...],
    interactions: tuple[str, ...],
    joint: tuple[str, ...],
    target: TargetArguments,
    model: ModelArguments,
    method: str,
    fitter: str,
    quantile: float | None,
    strata: str | None,
    report_path: Path | None,
    as_json: bool,
) -> None:
    """Fit a GAM with mgcv, and print its summary.

    DATA is a table, such as CSV or Excel. --family also takes mgcv's other families, and
    multinom, which is the default for text of more than two classes.
    """
    base_columns = list_formula_columns(model.base)
    feature_columns = list_formula_columns(list(formulas)) if formulas else None
    if strata and not data.event:
        raise InputError("--strata is for a Cox model. Add --event, or omit --strata.")
    extra_columns = [*model.series_columns, *target.extra_targets, *filter(None, [strata])]
    table = read_training_table(data, feature_columns, extra_columns, is_selection=False)
    dataset = build_training_dataset(data, table, feature_columns, base_columns, extra_columns)
    dataset, y = _extract_target(dataset, target, [*(feature_columns or ()), *base_columns])
    correlation = model.parse_correlation(dataset.frame)
    strata = strata and find_column(dataset.frame, strata)
    termless_columns = [*base_columns, *list_series_columns(correlation), *filter(None, [strata])]
    pairs, surfaces = (find_column_tuples(dataset.frame, texts) for texts in (interactions, joint))
    kept_columns = [find_column(dataset.frame, name) for name in keep]
    excluded_columns = (
        {} if formulas else _find_unusable_columns(dataset, termless_columns, kept_columns)
    )
    X = dataset.frame.drop(columns=list(excluded_columns))
    estimator = _create_estimator(data.family, dataset.has_classes, quantile)
    mean_parameters = {
        "monotone": model.parse_monotone(X),
        "link": model.link,
        "family_params": target.parse_family_params(),
        "method": method,
        "fitter": fitter,
    }
    if quantile is None:
        estimator.set_params(**mean_parameters)
    elif correlation or any(v not in (None, "REML", "gam") for v in mean_parameters.values()):
        raise InputError(
            "qgam takes no --monotone, --link, --method, --fitter, --family-param or AR(1) "
            "errors. Omit those options, or omit --quantile."
        )
    if data.event:
        others = (quantile, model.link, correlation, mean_parameters["family_params"])
        is_cox = is_auto_family(data.family) or CoxProportionalHazards.has_name(data.family)
        if any(others) or target.extra_targets or not is_cox:
            raise InputError(
                "--event fits a Cox model, which takes no other family, link, quantile, further "
                "target or AR(1) errors. Omit those options, or omit --event."
            )
        y = dataset.join_targets()
        estimator = GAMSurvival(
            strata=strata,
            monotone=model.parse_monotone(X),
            method=method,
            fitter=fitter,
        )
    estimator.set_params(
        formula=formulas[0] if len(formulas) == 1 else list(formulas) or None,
        missing="indicator" if data.missing == "indicator" else "raise",
        base=model.base,
        special_values=model.parse_special_values(X),
        k=model.k,
        interactions=list(pairs) or None,
        joint=list(surfaces) or None,
    )
    if correlation:
        estimator.set_params(correlation=correlation)
    estimator.fit(X, y, dataset.weights, dataset.offset)

    if as_json:
        print_json_with_record(_serialize_fit(estimator, dataset, excluded_columns))
    else:
        click.echo(estimator.summary())
    notes = [f"Set aside {name}: {reason}." for name, reason in excluded_columns.items()]
    if dataset.n_incomplete:
        notes.append(f"Left out {format_count(dataset.n_incomplete, 'row')} with missing values.")
    for note in notes:
        print_to_stderr(note)
    restore_integer_classes(estimator, table, data.target)
    write_model_files(estimator, data, model)
    if report_path:
        build_model_page(estimator.get_fit_state(), notes).write(report_path, format_record())


def _extract_target(
    dataset: Dataset, target: TargetArguments, formula_columns: Sequence[str]
) -> tuple[Dataset, pd.Series | pd.DataFrame]:
    """Return ``dataset`` without the extra targets, except ``formula_columns``, and the ``y``."""
    y = order_classes(dataset.target, target.class_order)
    if not (names := [find_column(dataset.frame, name) for name in target.extra_targets]):
        return dataset, y
    features = dataset.frame.drop(columns=[name for name in names if name not in formula_columns])
    return replace(dataset, frame=features), pd.concat([y, dataset.frame[names]], axis="columns")


def _create_estimator(family_name: str, has_classes: bool, quantile: float | None) -> BaseGAM:
    if quantile is not None:
        if not is_auto_family(family_name):
            raise InputError("A quantile model assumes no distribution. Omit --family.")
        return GAMQuantileRegressor(quantile=quantile)
    if is_classifier_family(family_name, has_classes):
        return GAMClassifier(family=family_name)
    return GAMRegressor(family=resolve_regressor_family_name(family_name))


def _find_unusable_columns(
    dataset: Dataset, termless_columns: Sequence[str], keep: Sequence[str]
) -> dict[str, str]:
    """Map identifier and duplicate columns to their reasons. The estimator handles constants.

    Raises InputError for consecutive integers, unless ``keep`` or the column's name resolves them.
    """
    features = dataset.frame.drop(columns=list(termless_columns), errors="ignore")
    imputed = MissingValueEncoder.fit(features, {}).transform(features)
    columns = [Column.from_series(imputed[name], index) for index, name in enumerate(features)]
    values = {column.alias: column.encode(imputed[column.name]) for column in columns}
    exclusions = find_excluded_columns(columns, values, None, keep, dataset.n_input_rows)
    for name, exclusion in exclusions.items():
        if name in keep:
            raise InputError(f"Column {name!r} cannot be kept: {exclusion}. Remove it from --keep.")
        if exclusion.is_ambiguous and not IDENTIFIER_NAME.fullmatch(name):
            raise InputError(
                f"Column {name!r} has consecutive integers without repeats. If it is a quantity, "
                f"add --keep {shlex.quote(name)}. If it is an identifier, add "
                f"--drop {shlex.quote(name)}."
            )
    return {
        name: exclusion.description
        for name, exclusion in exclusions.items()
        if exclusion.reason is not ExclusionReason.CONSTANT
    }


def _serialize_fit(
    estimator: BaseGAM, dataset: Dataset, excluded_columns: dict[str, str]
) -> dict[str, Any]:
    family, summary = estimator.get_fit_state().model.family, estimator.summary()
    return {
        "family": family.name,
        "link": family.link,
        "deviance": estimator.deviance_,
        "null_deviance": estimator.null_deviance_,
        "adjusted_r2": estimator.adjusted_r2_,
        "aic": estimator.aic_,
        "rho": estimator.rho_,
        "terms": summary.terms,
        "parametric": summary.parametric,
        "concurvity": estimator.concurvity(),
        "set_aside": excluded_columns,
        "n_rows": len(dataset.frame),
        "n_incomplete": dataset.n_incomplete,
    }
