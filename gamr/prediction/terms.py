"""The terms of a predictor, and the variables that they compute from the encoded columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
lazy from numpy.typing import NDArray

from gamr._utils.text import format_count
from gamr._utils.typing import BoolArray, FloatArray
from gamr.errors import InputError
from gamr.prediction.expressions import Columns, evaluate_tree, is_tree_supported
from gamr.prediction.parametric import ParametricForm
lazy from gamr.prediction.smooths import SmoothForm, build_smooth_form

type Form = ParametricForm | SmoothForm
type ScalarFunction = Callable[[Any], float]


class Term(NamedTuple):
    """One summand of the linear predictors.

    Attributes
    ----------
    label, name : str
        The term's text under the columns' aliases, and under their names.
    aliases, expressions : sequence of str
        The encoded columns that it reads, and R's texts of the variables that it computes.
    sources, inputs : sequence of str
        The user's columns that it derives from, with a matrix as one and as its members.
    predictors : sequence of int
        The indices of the linear predictors that it is part of.
    form : Form or None
        None if only R can evaluate the term.
    mean : float
        Its mean over the training rows.
    is_offset, is_reason, reads_matrix : bool
        Whether it is an offset, can be among a row's reasons, and has a matrix among ``aliases``.
    """

    label: str
    name: str
    aliases: Sequence[str]
    expressions: Sequence[str]
    sources: Sequence[str]
    inputs: Sequence[str]
    predictors: Sequence[int]
    form: Form | None
    mean: float
    is_offset: bool
    is_reason: bool
    reads_matrix: bool

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Return the term that ``fields`` describes."""
        form: Form | None = None
        if (tree := fields["form"]) is not None:
            form = ParametricForm(tree) if "numeric" in tree else build_smooth_form(tree)
        return cls(**{**fields, "form": form})

    def create_scalar_function(self) -> ScalarFunction | None:
        """Return the term as a function of a number or level code, if it reads only that."""
        form = self.form
        if form is None or self.expressions or len(self.aliases) != 1 or self.reads_matrix:
            return None
        if isinstance(form, ParametricForm):
            table: list[float] = form.coefficients.tolist()
            return table.__getitem__ if form.factors else lambda x: table[0] * x
        if (curve := form.curve) is not None:
            evaluate, constant = curve.evaluate_scalar, form.constant
            return lambda x: evaluate(x) + constant
        if form.bases:
            return None
        # A random intercept. The last entry is that of a new level, whose code is -1.
        ((alias, indices),) = form.factors.items()
        effects: list[float] = form.evaluate({alias: np.arange(len(indices))}).tolist()
        return effects.__getitem__


class Expression(NamedTuple):
    """A variable of the formula that is not a plain column, such as ``log(x)``.

    Attributes
    ----------
    name : str
        Its text under the columns' names.
    tree : mapping
        The argument of `evaluate_tree`.
    is_factor : bool
        Whether its values are codes of levels.
    """

    name: str
    tree: Mapping[str, Any]
    is_factor: bool

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Return the expression that ``fields`` describes."""
        if not is_tree_supported(fields["tree"]):
            raise ValueError(f"The expression {fields['name']!r} calls an unknown function.")
        return cls(**fields)

    def evaluate(self, data: Columns) -> NDArray[Any]:
        """Return the value for each row of ``data``, or raise InputError if a row has none."""
        values = np.asarray(evaluate_tree(self.tree, data), dtype=float)
        if not np.isfinite(values).all():
            rows = format_count(int(find_nonfinite_rows(values).sum()), "row")
            problem = "no level of the training data" if self.is_factor else "no finite value"
            raise InputError(f"{self.name} has {problem} in {rows}. Correct or drop those rows.")
        return values.astype(np.intp) if self.is_factor else values


def find_nonfinite_rows(values: FloatArray) -> BoolArray:
    """Return whether each row of the vector or matrix ``values`` has a value that is not finite."""
    return np.asarray(~np.isfinite(values).all(axis=tuple(range(1, values.ndim))))
