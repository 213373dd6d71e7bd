"""Construction of a `ModelSpec` and its `TrainingData` from an estimator's parameters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_column_names, check_integer
from gamr.data.columns import Column, EncodedValues, check_level_counts, infer_kind
from gamr.data.dataset import Dataset
from gamr.data.matrices import Matrices, resolve_matrices
from gamr.data.missing import MissingValueEncoder, SpecialValues, parse_special_values
from gamr.data.numeric_text import check_numeric_text
from gamr.errors import InputError
from gamr.model.column_groups import ColumnGroups
from gamr.model.families import Family
from gamr.model.forms import Forms, apply_form, check_form, parse_forms
from gamr.model.formula.base_terms import BaseFormula, compile_base_formula
from gamr.model.formula.compiler import FormulaCompiler
from gamr.model.formula.grammar import check_calls, list_column_names, list_variable_names
from gamr.model.formula.objects import Objects
from gamr.model.formula.shared_terms import (
    count_own_formulas,
    get_right_side,
    parse_predictor_numbers,
)
from gamr.model.formula.syntax import Node, list_formula_texts, parse_formula
from gamr.model.group_effect import GROUP_TERM, add_group_column, add_group_term
from gamr.model.interactions import JointTerm, MultiColumnTerm
from gamr.model.monotone import Monotone, parse_monotone
from gamr.model.spec import FitOptions, ModelSpec
from gamr.model.terms import DEFAULT_K, MIN_K, SizedTerm, Term, TermRole, create_term
from gamr.model.training_data import TrainingData

type EncodedColumns = dict[Column, EncodedValues]
type TermFactory = Callable[[Column, EncodedValues], SizedTerm]


@dataclass(frozen=True, slots=True)
class TermOptions:
    """How terms are generated. The fields are the estimators' parameters of the same names.

    ``column_groups`` has ``interactions`` and ``joint``.
    """

    k: int | Mapping[str, int] = DEFAULT_K
    knots: Mapping[str, ArrayLike] | None = None
    base: str | None = None
    special_values: SpecialValues = None
    monotone: Monotone = None
    forms: Forms = None
    matrices: Matrices = None
    objects: Objects = None
    column_groups: ColumnGroups = field(default_factory=ColumnGroups)


def parse_formulas(formula: str | Sequence[str] | None) -> tuple[Node, ...]:
    """Parse and validate the estimators' ``formula``. None gives no trees."""
    if formula is None:
        return ()
    trees = tuple(map(parse_formula, list_formula_texts(formula, "s(x) + z")))
    for tree in trees:
        check_calls(get_right_side(tree))
    return trees


def list_formula_columns(formula: str | Sequence[str] | None) -> list[str]:
    """Return the sorted names of the columns in ``formula``."""
    return sorted(list_column_names(parse_formulas(formula)))


def select_formula_columns(
    trees: Sequence[Node], frame: pd.DataFrame, matrices: Matrices = None
) -> pd.DataFrame:
    """Return the columns of ``frame`` that ``trees`` read, so that the others may be incomplete."""
    if not trees:
        return frame
    required = sorted(list_column_names(trees))
    members = resolve_matrices(required, frame, matrices)
    check_column_names(required, [*frame.columns, *members], "The formula")
    names = {name for tree in trees for name in list_variable_names(tree)}.union(*members.values())
    return frame if names >= set(frame.columns) else frame.loc[:, frame.columns.isin(names)]


def build_model_inputs(
    dataset: Dataset,
    family: Family,
    y: FloatArray,
    trees: Sequence[Node],
    term_options: TermOptions,
    fit_options: FitOptions,
) -> tuple[ModelSpec, TrainingData]:
    """Return the arguments of `FittedModel.fit` for ``dataset`` and its encoded target ``y``.

    The terms come from the parsed formulas ``trees`` or, if there are none, from the columns.
    ``dataset.groups`` adds a random intercept.
    """
    if (formula_count := count_own_formulas(trees)) not in (0, *family.formula_counts):
        raise InputError(
            f"Family {family.name!r} takes {format_count(max(family.formula_counts), 'formula')} "
            f"here, not {formula_count}."
        )
    family.check_dataset(dataset)
    if trees and (
        term_options.k != DEFAULT_K or term_options.base is not None or term_options.monotone
    ):
        raise InputError(
            "k, base and monotone are for automatic terms. With a formula, specify them in it, as "
            "in s(x, k = 5) or s(x, bs = 'sc', xt = 'm+')."
        )
    if trees and term_options.forms:
        raise InputError("forms is for automatic terms. With a formula, omit it.")
    if trees and term_options.column_groups.column_names:
        raise InputError(
            "interactions and joint are for automatic terms. With a formula, specify them in it, "
            "as in ti(x, z) or s(lon, lat)."
        )
    if not trees and (term_options.matrices or term_options.objects):
        raise InputError("matrices and objects name data for a formula. Pass one, or omit them.")
    base = term_options.base
    if dataset.groups is not None:
        dataset = add_group_column(dataset)
        if trees:
            trees = [Node("call", "+", (trees[0], parse_formula(GROUP_TERM))), *trees[1:]]
        else:
            base = add_group_term(base)
    builder = _SpecBuilder.from_dataset(dataset, base, term_options.special_values)
    if trees:
        spec, columns = builder.compile_formulas(trees, family, fit_options, term_options)
    else:
        factory = _create_default_factory(builder, family, term_options)
        spec, columns = builder.generate_terms(factory, term_options, family, fit_options)
    if not family.supports_offset and any("offset(" in formula for formula in spec.formulas):
        raise InputError(
            f"mgcv's {family.name!r} family takes no offset. Subtract it from the target instead."
        )
    data = builder.create_training_data(columns, family, y)
    return replace(spec, knots=_encode_knots(term_options.knots, columns)), data


def rebind_spec(
    spec: ModelSpec,
    dataset: Dataset,
    y: FloatArray,
    term_options: TermOptions,
) -> tuple[ModelSpec, TrainingData]:
    """Return the arguments of `FittedModel.fit` for the ``spec`` that a search selected.

    ``dataset`` has only the selected columns and those of the base; ``y`` is its encoded target.
    Each feature keeps its form, basis size and constraint. Aliases, term order and missing-value
    indicators are derived from ``dataset``, so that none refers to a column that was not selected.
    Pairs and joint terms are generated again from the terms of their columns.
    """
    terms = [term for term, _ in spec.predictors[0]]
    feature_terms = {
        term.name: (term, k)
        for term, k in spec.predictors[0]
        if term.role is TermRole.FEATURE and not isinstance(term, MultiColumnTerm)
    }
    for joint_term in (term for term in terms if isinstance(term, JointTerm)):
        feature_terms |= {parent.name: (parent, 0) for parent in joint_term.parents}

    def rebind_term(column: Column, values: EncodedValues) -> SizedTerm:
        if column.name not in feature_terms:  # An indicator, or an otherwise constant column.
            term = create_term(column, values)
            return (apply_form(term, form, values) if (form := forms.get(column.name)) else term), 0
        feature_term, k = feature_terms[column.name]
        return replace(
            feature_term, alias=column.alias, indicator_aliases=(), indicator_names=()
        ), k

    base = term_options.base
    if dataset.groups is not None:
        dataset, base = add_group_column(dataset), add_group_term(base)
    builder = _SpecBuilder.from_dataset(dataset, base, term_options.special_values)
    forms = parse_forms(term_options.forms, list(builder.frame.columns), builder.missing_encoder)
    term_options = replace(term_options, column_groups=ColumnGroups.from_terms(terms))
    rebound, columns = builder.generate_terms(rebind_term, term_options, spec.family, spec.options)
    return rebound, builder.create_training_data(columns, spec.family, y)


@dataclass(frozen=True, slots=True, eq=False)
class _SpecBuilder:
    """A dataset, split into the columns of the base formula and the imputed other ``frame``."""

    dataset: Dataset
    base: BaseFormula
    missing_encoder: MissingValueEncoder
    frame: pd.DataFrame

    @classmethod
    def from_dataset(cls, dataset: Dataset, base: str | None, special: SpecialValues) -> Self:
        special_values = parse_special_values(special, dataset.frame)
        base_formula = compile_base_formula(base, dataset.frame, special_values)
        features = dataset.frame.drop(columns=[column.name for column in base_formula.columns])
        encoder = MissingValueEncoder.fit(features, special_values)
        return cls(dataset, base_formula, encoder, encoder.transform(features))

    def compile_formulas(
        self, trees: Sequence[Node], family: Family, options: FitOptions, term_options: TermOptions
    ) -> tuple[ModelSpec, EncodedColumns]:
        """Return the spec of ``trees``, each with every missing-value indicator added."""
        matrices = resolve_matrices(list_column_names(trees), self.frame, term_options.matrices)
        compiler = FormulaCompiler(self.frame, matrices, term_options.objects)
        has_offset = self.dataset.offset is not None
        indicators = [Node("name", name) for name in self.missing_encoder.indicators]
        predictors = [
            compiler.compile_terms(Node("call", "+", (tree, *indicators)), has_offset and i == 0)
            for i, tree in enumerate(trees)
            if not tree.has_shared_terms
        ]
        shared_terms = tuple(
            (
                parse_predictor_numbers(tree, family.predictor_count),
                compiler.compile_terms(get_right_side(tree), has_offset=False),
            )
            for tree in trees[len(predictors) :]
        )
        if len(predictors) == 1:
            predictors = family.expand_predictors(predictors[0], ())
        spec = ModelSpec(
            family, tuple(predictors), options, objects=compiler.objects, shared_terms=shared_terms
        )
        return spec, compiler.columns

    def generate_terms(
        self, factory: TermFactory, term_options: TermOptions, family: Family, options: FitOptions
    ) -> tuple[ModelSpec, EncodedColumns]:
        """Return the spec of the base, ``factory``'s term for each column, and column groups."""
        sized_terms, columns = [], dict(self.base.columns)
        column_terms: dict[str, Term] = {}
        groups = term_options.column_groups
        joint_names = {name for names in groups.joint for name in names}
        for index, (_, series) in enumerate(self.frame.items(), len(self.base.columns)):
            check_numeric_text(series)
            column = Column.from_series(series, index)
            values = column.encode(series)
            term, k = factory(column, values)
            column_terms[column.name] = term
            if not term.is_constant:
                columns[column] = values
                if column.name not in joint_names:
                    sized_terms.append((term, k))
        if groups.column_names:
            groups.check_outside_base(column.name for column in self.base.columns)
            parents = self._attach_indicators(column_terms)
            values_by_alias = {column.alias: values for column, values in columns.items()}
            is_shape_constrained = term_options.monotone is not None or options.fitter == "scasm"
            terms = groups.create_terms(parents, values_by_alias, is_shape_constrained)
            sized_terms += [(term, 0) for term in terms]
        spec = ModelSpec.from_terms(
            sized_terms,
            family,
            options,
            base_formula=self.base.text,
            base_offsets=self.base.offsets,
            has_offset=self.dataset.offset is not None,
        )
        return spec, columns

    def _attach_indicators(self, terms: Mapping[str, Term]) -> dict[str, Term]:
        """Return ``terms`` without those of indicators, each with the indicators of its column."""
        attached = {}
        for name, term in terms.items():
            if name not in self.missing_encoder.indicators:
                names = tuple(self.missing_encoder.get_indicators(name))
                aliases = tuple(terms[indicator].alias for indicator in names)
                attached[name] = replace(term, indicator_aliases=aliases, indicator_names=names)
        return attached

    def create_training_data(
        self, columns: EncodedColumns, family: Family, y: FloatArray
    ) -> TrainingData:
        check_level_counts(columns)
        dataset = self.dataset
        response = family.build_response(y, dataset.weights, dataset.offset)
        return TrainingData(
            columns,
            response,
            dataset.original_row_indices,
            dataset.frame.index,
            self.missing_encoder,
        )


def _create_default_factory(
    builder: _SpecBuilder, family: Family, options: TermOptions
) -> TermFactory:
    constraints = parse_monotone(
        options.monotone,
        builder.frame,
        family,
        builder.base.columns,
        builder.dataset.has_reversed_classes,
    )
    basis_sizes = _parse_basis_sizes(options.k, list(builder.frame.columns))
    forms = parse_forms(options.forms, list(builder.frame.columns), builder.missing_encoder)

    def create_sized_term(column: Column, values: EncodedValues) -> SizedTerm:
        term = create_term(column, values, constraints.get(column.name))
        if form := forms.get(column.name):
            check_form(form, term, column, values)
            term = apply_form(term, form, values)
        return term, term.resolve_k(basis_sizes[column.name])

    return create_sized_term


def _parse_basis_sizes(k: int | Mapping[str, int], names: list[str]) -> dict[str, int]:
    if not isinstance(k, Mapping):
        return dict.fromkeys(names, check_integer("k", k, MIN_K))
    sizes = {str(name): check_integer(f"k for {name!r}", size, MIN_K) for name, size in k.items()}
    check_column_names(sizes, names, "k")
    return dict.fromkeys(names, DEFAULT_K) | sizes


def _encode_knots(
    knots: Mapping[str, ArrayLike] | None, columns: Iterable[Column]
) -> dict[str, FloatArray]:
    if isinstance(knots, pd.DataFrame):
        knots = dict(knots.items())
    if not isinstance(knots, Mapping | None):
        raise InputError(f"knots must be a dict from column names to values, not {knots!r}.")
    numeric_columns = {column.name: column for column in columns if column.kind != "category"}
    encoded = {}
    for name, values in (knots or {}).items():
        if (column := numeric_columns.get(name)) is None:
            raise InputError(
                f"knots names {name!r}, which is not a numeric or date column of the model. "
                f"Choose from {format_list(numeric_columns)}."
            )
        series = pd.Series(values)
        if series.isna().any() or infer_kind(series) != column.kind:
            raise InputError(f"Each knot of {name!r} must be a {column.kind}, as the column is.")
        encoded[column.alias] = np.asarray(column.encode_new_rows(series))
    return encoded
