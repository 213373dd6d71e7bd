"""A model that mgcv has fitted, independent of scikit-learn's conventions."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamr._r import RObject, call
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import ALIAS, Column, EncodedValues, replace_aliases
from gamr.data.missing import MissingValueEncoder
from gamr.data.series import SERIES_COLUMNS
from gamr.errors import InputError
from gamr.model.encoding import check_expressions_finite, encode_rows
from gamr.model.families import Family
from gamr.model.far_values import check_far_values
from gamr.model.fit_arguments import drop_row_arguments, encode_fit_arguments
from gamr.model.interactions import PairTerm, resize_level_penalties
from gamr.model.predictor.builder import derive_predictor_fields
from gamr.model.predictor.r_evaluation import REvaluator, check_no_row_outside
from gamr.model.predictor.verification import remove_inexact_forms
from gamr.model.size import check_model_size
from gamr.model.spec import ModelSpec
from gamr.model.training_data import TrainingData
from gamr.prediction.encoding import GROUP_COLUMN, RowEncoder
from gamr.prediction.predictor import Predictor
from gamr.prediction.tables import Table

logger = logging.getLogger(__name__)

ROWS_REQUIRED_MESSAGE = (
    "This result needs the training rows, and the model was saved without them. Save the fitted "
    "model with include_data=True (--include-data), and load that file."
)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """R's model object, the schema of its input, and its statistics as Python values.

    Attributes
    ----------
    columns : tuple of Column
        The columns that the formulas read.
    ranges : dict
        The minimum and maximum training value of each column that is not categorical.
    row_indices, index : ndarray, Index
        The position and the label of each training row in the caller's data.
    has_training_data : bool
        False after `strip_training_data`.
    has_row_values : bool
        False if `strip_training_data` made the model. Without training rows, a model from a file
        of format 1 still has knots and medians that are their values.
    excluded_labels : tuple of str
        R's labels of the terms that `create_variant` omitted.
    interactions : tuple of tuple of str
        The column names of each `PairTerm`, which a ``spec`` from a model file does not record.
    """

    r_handle: RObject
    spec: ModelSpec
    columns: tuple[Column, ...]
    ranges: dict[Column, tuple[float, float]]
    has_offset: bool
    has_weights: bool
    row_indices: IndexArray
    index: pd.Index
    coefficients: pd.Series
    edf: pd.Series
    deviance: float
    null_deviance: float
    adjusted_r2: float
    missing_encoder: MissingValueEncoder = field(default_factory=MissingValueEncoder)
    has_training_data: bool = True
    has_row_values: bool = True
    excluded_labels: tuple[str, ...] = ()
    interactions: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def fit(cls, spec: ModelSpec, data: TrainingData) -> Self:
        """Fit ``spec`` to ``data`` with mgcv."""
        spec.options.validate(spec.family)
        columns, formulas, r_data = tuple(data.columns), spec.formulas, data.to_r()
        translate = partial(replace_aliases, columns=columns)
        check_model_size(spec, r_data, len(data.index))
        check_expressions_finite(formulas, r_data, columns)
        check_far_values(formulas, data.columns, data.index)
        logger.debug(
            "Fitting a %s model of %d columns to %d rows with %s",
            *(spec.family.name, len(columns), len(data.index), spec.options.fitter),
        )
        arguments = encode_fit_arguments(
            spec.options.arguments, spec.options.fitter, columns, data.row_indices
        )
        reply = call(
            "fit_model",
            translate=translate,
            formulas=formulas,
            data=r_data,
            family=spec.family.to_r(),
            knots=spec.knots or None,
            objects=spec.objects or None,
            fitter=spec.options.fitter,
            settings=spec.options.r_arguments | {"arguments": arguments or None},
        )
        raise_validation_error(reply, translate)
        if spec.options.rho is not None:
            spec = replace(spec, options=replace(spec.options, rho=reply["rho"].item()))
        return cls(
            r_handle=reply["model"],
            spec=spec,
            columns=columns,
            ranges={
                column: (float(values.min()), float(values.max()))
                for column, values in data.columns.items()
                if isinstance(values, np.ndarray)
            },
            has_offset=".offset" in data.response,
            has_weights=".weights" in data.response,
            row_indices=data.row_indices,
            index=data.index,
            coefficients=pd.Series(reply["coefficients"], list(map(translate, reply["names"]))),
            edf=pd.Series(reply["term_edf"], list(map(translate, reply["terms"]))),
            deviance=reply["deviance"].item(),
            null_deviance=reply["null_deviance"].item(),
            adjusted_r2=reply["adjusted_r2"].item(),
            missing_encoder=data.missing_encoder,
            interactions=tuple(
                term.column_names for term, _ in spec.predictors[0] if isinstance(term, PairTerm)
            ),
        )

    @property
    def family(self) -> Family:
        """The family of ``spec``."""
        return self.spec.family

    @cached_property
    def formulas(self) -> tuple[str, ...]:
        """The formulas of ``spec``, cached because every prediction reads them."""
        return self.spec.formulas

    @cached_property
    def input_names(self) -> list[str]:
        """The names of the user's columns that a prediction needs."""
        names = (name for column in self.columns for name in self.list_sources(column))
        index_names = filter(None, [self.family.index_column])
        return [name for name in dict.fromkeys([*names, *index_names]) if name != GROUP_COLUMN]

    def list_sources(self, column: Column) -> tuple[str, ...]:
        """Return the names of the user's columns from which ``column`` is computed."""
        return column.members or self.missing_encoder.get_source_columns(column.name)

    @cached_property
    def random_aliases(self) -> frozenset[str]:
        """The aliases of the factors that only random effects read, which accept new levels."""
        if not any(column.levels for column in self.columns):
            return frozenset()
        return frozenset(self.call_r("list_random_only_factors"))

    @cached_property
    def offset_aliases(self) -> frozenset[str]:
        """The aliases of the columns that an ``offset()`` in the formulas reads."""
        offsets = "".join(formula.partition("offset(")[2] for formula in self.formulas)
        return frozenset(match[0] for match in ALIAS.finditer(offsets))

    @cached_property
    def design_means(self) -> FloatArray | None:
        """The column means of the training design; None if a model file lacks them."""
        means: FloatArray | None = self.call_r("compute_design_means")
        return means

    @cached_property
    def predictor(self) -> Predictor:
        """The model as arrays, which are derived from R's object and verified against it."""
        evaluator = self._create_evaluator()
        fields = derive_predictor_fields(
            evaluator, self.missing_encoder, self.input_names, self.design_means
        )
        return self._create_predictor(remove_inexact_forms(fields, evaluator, self.random_aliases))

    def restore_predictor(self, fields: Mapping[str, Any], random_aliases: Sequence[str]) -> None:
        """Set `predictor` from its stored ``fields``, and ``random_aliases``, without R."""
        vars(self)["random_aliases"] = frozenset(random_aliases)
        vars(self)["predictor"] = self._create_predictor(fields)

    def _create_evaluator(self) -> REvaluator:
        return REvaluator(self.call_r, self.family, self.columns, self.ranges)

    def _create_predictor(self, fields: Mapping[str, Any]) -> Predictor:
        predictor = Predictor(fields)
        # A fallback refers to this model, and that cycle delays the release of R's memory.
        return Predictor(fields, self._create_evaluator()) if predictor.needs_r else predictor

    @property
    def response_names(self) -> list[str]:
        """The names in R of the target and, if the model has them, weights, offset and series."""
        series = () if self.spec.options.rho is None else SERIES_COLUMNS
        return ["y", *[".weights"] * self.has_weights, *[".offset"] * self.has_offset, *series]

    @cached_property
    def row_summaries(self) -> dict[str, Any]:
        """The aggregates of the training rows that `cache_row_summary` has stored."""
        return {} if self.has_training_data else dict(self.call_r("get_row_summaries") or {})

    def require_training_data(self) -> None:
        """Raise InputError if the model has no training rows."""
        if not self.has_training_data:
            raise InputError(ROWS_REQUIRED_MESSAGE)

    def call_r(self, function: str, /, **arguments: Any) -> Any:
        """Call gamr's R ``function`` with this model as ``model``, and further ``arguments``.

        InputError is raised if ``function`` reads training rows that the model lacks.
        """
        translate = partial(replace_aliases, columns=self.columns)
        if self.has_training_data:
            return call(function, translate=translate, model=self.r_handle, **arguments)
        reply = call(
            "call_without_rows",
            translate=translate,
            function_name=function,
            model=self.r_handle,
            arguments=arguments,
        )
        if "requires_rows" in reply:
            raise InputError(ROWS_REQUIRED_MESSAGE)
        return reply["value"]

    @cached_property
    def row_encoder(self) -> RowEncoder:
        """The conversion of the user's columns to the input of `predictor`."""
        return RowEncoder(
            columns=self.columns,
            ranges={column.alias: bounds for column, bounds in self.ranges.items()},
            has_offset=self.has_offset,
            missing_rules=self.missing_encoder,
            random_aliases=self.random_aliases,
            offset_aliases=self.offset_aliases,
            index_column=self.family.index_column,
            family_count=self.family.member_count,
        )

    @cached_property
    def _imputed_row_encoder(self) -> RowEncoder:
        return replace(self.row_encoder, missing_rules=MissingValueEncoder())

    def encode_rows(self, frame: pd.DataFrame, offset: Any = None) -> dict[str, EncodedValues]:
        """Validate and encode for R ``offset`` and ``frame``, a result of ``missing_encoder``."""
        data, _ = encode_rows(self._imputed_row_encoder, frame, offset)
        check_expressions_finite(self.formulas, data, self.columns)
        return data

    def encode_rows_at_zero_offset(self, frame: pd.DataFrame) -> dict[str, EncodedValues]:
        """Return `encode_rows` of ``frame``, for a result that does not depend on the offset."""
        return self.encode_rows(frame, np.zeros(len(frame)) if self.has_offset else None)

    def predict(self, frame: pd.DataFrame, offset: Any = None) -> FloatArray:
        """Return the expected target for the arguments of `encode_rows`, as `predictor` does."""
        encoder = self._imputed_row_encoder
        offsets = encoder.encode_offset(offset, len(frame))
        data, _ = encoder.encode_table(Table.from_frame(frame))
        return self.predictor.predict(data | offsets, len(frame))

    def check_inside_boundary(
        self, data: Mapping[str, EncodedValues], row_count: int, exclude: Sequence[str] = ()
    ) -> None:
        """Raise InputError if a row of ``data`` is outside a soap film not in ``exclude``."""
        if not (self.spec.knots and row_count):  # Every soap film has knots.
            return
        is_outside = self.call_r(
            "find_rows_outside_boundary", data=data, n_rows=row_count, exclude=exclude or None
        )
        check_no_row_outside(is_outside)

    def predict_encoded(self, data: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return R's prediction of ``row_count`` encoded rows ``data``, without validation.

        It is for the inner fits of a selection, whose one prediction would not repay `predictor`.
        """
        response = self.call_r("predict_model", data=data, n_rows=row_count)
        return self.family.extract_prediction(response)

    def fetch_training_columns(self) -> dict[str, EncodedValues]:
        """Return the training rows from R: the columns by alias, then `response_names`."""
        names = [*(column.alias for column in self.columns), *self.response_names]
        data = self.call_r("get_training_columns", names=names)
        for column in self.columns:
            if column.kind == "category":
                data[column.alias] = column.create_factor(data[column.alias] - 1)
        return dict(data)

    def strip_training_data(self) -> Self:
        """Return a model that predicts, and holds `row_summaries` but no training rows.

        InputError is raised if a term cannot be evaluated without the values of rows.
        """
        if not self.has_row_values:
            return self
        translate = partial(replace_aliases, columns=self.columns)
        reply = call(
            "strip_training_data",
            translate=translate,
            model=self.r_handle,
            row_summaries=self.row_summaries,
        )
        raise_validation_error(reply, translate)
        options = replace(
            self.spec.options, arguments=drop_row_arguments(self.spec.options.arguments)
        )
        return replace(
            self,
            r_handle=reply["model"],
            spec=replace(self.spec, options=options),
            row_indices=self.row_indices[:0],
            index=pd.RangeIndex(0),
            has_training_data=False,
            has_row_values=False,
        )

    def refit_excluding_rows(self, rows: ArrayLike) -> Self:
        """Fit ``spec`` again without ``rows``, which are positions or a mask of training rows."""
        remaining = np.delete(np.arange(len(self.row_indices)), np.asarray(rows))
        data: dict[str, Any] = {
            name: values[remaining] for name, values in self.fetch_training_columns().items()
        }
        training_data = TrainingData(
            columns=dict(column.drop_unused_levels(data[column.alias]) for column in self.columns),
            response={name: data[name] for name in self.response_names},
            row_indices=self.row_indices[remaining],
            index=self.index[remaining],
            missing_encoder=self.missing_encoder,
        )
        encoded = training_data.to_r()
        predictors = tuple(
            tuple((resize_level_penalties(term, encoded), k) for term, k in terms)
            for terms in self.spec.predictors
        )
        spec = replace(self.spec, predictors=predictors)
        return replace(self.fit(spec, training_data), interactions=self.interactions)


def raise_validation_error(reply: Mapping[str, Any], translate: Callable[[str], str]) -> None:
    """Raise InputError if ``reply``, from R's ``catch_validation_error``, reports one.

    ``translate`` replaces the aliases in the message.
    """
    if "validation_error" in reply:
        raise InputError(translate(reply["validation_error"][0]))
