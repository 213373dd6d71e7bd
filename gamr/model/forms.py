"""The forms that the term of one column can take, and the ``forms`` parameter."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import StrEnum

import numpy as np

from gamr._r import Factor
from gamr._utils.validation import check_choice, check_column_names
from gamr.data.columns import Column, EncodedValues
from gamr.data.missing import MissingValueEncoder, format_indicator_name
from gamr.errors import InputError
from gamr.model.logarithm import Logarithm
from gamr.model.terms import (
    Categorical,
    ColumnTerm,
    Linear,
    RandomEffect,
    Smooth,
    Term,
    UnpenalizedSmooth,
)

type Forms = Mapping[str, str] | None


class Form(StrEnum):
    """The form of a column's term. The values are those of the ``forms`` parameter."""

    LINE = "line"
    SMOOTH = "smooth"
    LOG_LINE = "log line"
    LOG_SMOOTH = "log smooth"
    FACTOR = "factor"
    SHRUNKEN = "shrunken"
    UNPENALIZED_SMOOTH = "unpenalized smooth"
    UNPENALIZED_LOG_SMOOTH = "unpenalized log smooth"

    @property
    def is_logarithmic(self) -> bool:
        """Whether the term reads the logarithm of its column."""
        return self in (Form.LOG_LINE, Form.LOG_SMOOTH, Form.UNPENALIZED_LOG_SMOOTH)

    @property
    def is_smooth(self) -> bool:
        """Whether the term is a spline."""
        return self in (Form.SMOOTH, Form.LOG_SMOOTH) or self.is_unpenalized_smooth

    @property
    def is_unpenalized_smooth(self) -> bool:
        """Whether the term is a spline without a penalty."""
        return self in (Form.UNPENALIZED_SMOOTH, Form.UNPENALIZED_LOG_SMOOTH)


def get_form(term: Term) -> Form | None:
    """Return the form of ``term``; None if it does not read exactly one column."""
    match term:
        case UnpenalizedSmooth():
            return Form.UNPENALIZED_LOG_SMOOTH if term.logarithm else Form.UNPENALIZED_SMOOTH
        case Smooth():
            return Form.LOG_SMOOTH if term.logarithm else Form.SMOOTH
        case Linear():
            return Form.LOG_LINE if term.logarithm else Form.LINE
        case Categorical():
            return Form.FACTOR
        case RandomEffect():
            return Form.SHRUNKEN
    return None


def apply_form(term: ColumnTerm, form: Form, values: EncodedValues) -> ColumnTerm:
    """Return the default ``term`` in ``form``, which must suit its training ``values``."""
    if form is Form.SHRUNKEN:
        return RandomEffect.from_term(term)
    if isinstance(values, Factor) or term.is_constant:
        return term
    if form.is_logarithmic:
        logarithm = Logarithm.from_values(values)
        transformed = replace(term, logarithm=logarithm).recount(logarithm.transform_values(values))
        assert isinstance(transformed, ColumnTerm)
        term = transformed
    if form.is_unpenalized_smooth and term.is_smooth:
        return UnpenalizedSmooth.from_term(term)
    return term if form.is_smooth else Linear.from_term(term)


def check_form(form: Form, term: ColumnTerm, column: Column, values: EncodedValues) -> None:
    """Raise InputError unless ``form`` suits ``column``, whose default is ``term``."""
    if isinstance(values, Factor):
        problem = None if form in (Form.FACTOR, Form.SHRUNKEN) else "it is categorical"
    elif form is Form.FACTOR:
        problem = "it is not categorical"
    elif form.is_logarithmic and (column.kind != "number" or np.min(values) < 0):
        problem = "a logarithm needs numbers that are not negative"
    elif term.monotonicity and form.is_unpenalized_smooth:
        problem = "monotone needs a penalized smooth"
    else:
        problem = "monotone needs a smooth" if term.monotonicity and not form.is_smooth else None
    if problem:
        raise InputError(
            f"Column {column.name!r} cannot have the form {form.value!r}: {problem}. "
            "Choose another form, or remove the column from forms."
        )


def parse_forms(
    forms: Forms, column_names: Collection[str], encoder: MissingValueEncoder
) -> dict[str, Form]:
    """Return the form of each of ``column_names``, and of each indicator, that ``forms`` names.

    ``forms`` names an indicator by one of its codes, as in "age missing". That code need not occur
    in the rows of ``encoder``, so that the same parameter suits every fold.
    """
    if not isinstance(forms, Mapping | None):
        raise InputError(f"forms must be a dict such as {{'age': 'line'}}, not {forms!r}.")
    if not forms:
        return {}
    parsed = {}
    for name, form in forms.items():
        check_choice(f"forms for {str(name)!r}", form, [item.value for item in Form])
        parsed[str(name)] = Form(form)
    code_names = [
        format_indicator_name([(name, value)])
        for name in column_names
        if name not in encoder.indicators
        for value in (None, *encoder.special_values.get(name, ()))
    ]
    check_column_names([n for n in parsed if n not in code_names], list(column_names), "forms")
    for indicator, codes in encoder.indicators.items():
        for name in (format_indicator_name([code]) for code in codes):
            if name in parsed:
                parsed[indicator] = parsed[name]
    return parsed
