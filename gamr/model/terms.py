"""The terms of a linear predictor. Each form of term is one class.

Terms compare and hash by identity, because the search uses them as dictionary keys in hot loops.
The basis size ``k`` is not part of a term, because the search varies it: see `SizedTerms`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from enum import StrEnum
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr.data.columns import ALIAS, Column, EncodedValues, to_floats
from gamr.data.resolution import find_distinct_values
from gamr.model.logarithm import Logarithm

# mgcv's thin plate basis needs one penalized function besides the constant and the line.
MIN_K = 3
# mgcv's default for a smooth of one variable.
DEFAULT_K = 10
# mgcv cannot build a cubic shape-constrained basis with fewer functions.
MIN_CUBIC_K = 5

type SizedTerm = tuple[Term, int]
type SizedTerms = tuple[SizedTerm, ...]
"""Terms, each with its basis size ``k``, which is 0 unless gamr sizes the basis."""


class TermRole(StrEnum):
    """The reason why a term is in a model. Checkpoints store the values."""

    FEATURE = "feature"
    MISSING_INDICATOR = "gap"
    BASE = "base"
    RANDOM = "random"
    """A random effect in the base formula."""


class Monotonicity(StrEnum):
    """A constraint on a term's effect on the linear predictor. The values are mgcv's ``xt``."""

    INCREASING = "m+"
    DECREASING = "m-"

    @property
    def sign(self) -> int:
        """The sign of the slope."""
        return 1 if self is Monotonicity.INCREASING else -1


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One additive component of a linear predictor.

    Attributes
    ----------
    name : str
        What the term reads, under the user's column names.
    alias : str
        The same under the aliases that R sees.
    indicator_aliases, indicator_names : tuple of str
        The indicator columns that mark the rows in which this term's column is imputed.
    monotonicity : Monotonicity or None
        The constraint that the user set on the column. Only a `Smooth` passes it to mgcv.
    text : str or None
        The compiled text of a term that the user wrote, options included. None if gamr generates
        the text from ``alias`` and ``k``.
    logarithm : Logarithm or None
        The transformation through which a `Linear` or `Smooth` term reads its column.
    """

    is_smooth: ClassVar[bool] = False
    """Whether the term has a basis size ``k``."""
    operator: ClassVar[str] = "+"
    """What joins the term to the preceding ones in a formula."""

    name: str
    alias: str
    _: KW_ONLY
    role: TermRole = TermRole.FEATURE
    indicator_aliases: tuple[str, ...] = ()
    indicator_names: tuple[str, ...] = ()
    monotonicity: Monotonicity | None = None
    text: str | None = None
    logarithm: Logarithm | None = None

    @property
    def column_aliases(self) -> tuple[str, ...]:
        """The alias of each column that the term reads, including a ``by`` column."""
        return tuple(dict.fromkeys(match[0] for match in ALIAS.finditer(self.text or self.alias)))

    @property
    def label(self) -> str:
        """The label in mgcv's summary, under the user's column names."""
        return self._format_label(self._format_variable(self.name))

    @property
    def r_label(self) -> str:
        """The label in mgcv's summary, under the aliases."""
        return self._format_label(self._format_variable(self.alias))

    @property
    def is_in_base(self) -> bool:
        """Whether the term comes from the base formula."""
        return self.role in (TermRole.BASE, TermRole.RANDOM)

    @property
    def is_constant(self) -> bool:
        """Whether the term is constant on the training rows, so that it cannot be fitted."""
        return False

    @property
    def min_edf(self) -> int:
        """The effective degrees of freedom under infinite smoothing."""
        return self.count_coefficients(0)

    def resolve_k(self, k: int) -> int:
        """Return the valid basis size that is nearest to ``k``; 0 unless the term is smooth."""
        return 0

    def count_coefficients(self, k: int) -> int:
        """Return the number of coefficients at basis size ``k``.

        Raises ValueError for a term with ``text``, whose size only mgcv can determine.
        """
        if self.text is not None:
            raise ValueError(f"The coefficient count of {self.text!r} is unknown before the fit.")
        return self._count_coefficients(k)

    def format_for_r(self, k: int, smooth_options: str = "") -> str:
        """Return the formula text at basis size ``k``.

        ``smooth_options`` is appended to the arguments of a smooth with the default basis.
        """
        return self._format_text(k, smooth_options) if self.text is None else self.text

    def recount(self, values: EncodedValues) -> Term:
        """Return the term for a subset of the training rows, in which its column has ``values``."""
        return self

    def _count_coefficients(self, k: int) -> int:
        raise NotImplementedError

    def _format_text(self, k: int, smooth_options: str) -> str:
        return self._format_variable(self.alias)

    def _format_variable(self, column: str) -> str:
        return self.logarithm.format_call(column) if self.logarithm else column

    def _format_label(self, variable: str) -> str:
        return variable


@dataclass(frozen=True, slots=True, eq=False)
class ColumnTerm(Term):
    """A term whose columns have ``distinct_count`` distinct combinations of training values."""

    distinct_count: int

    @classmethod
    def from_term(cls, term: ColumnTerm) -> Self:
        """Return a term of this form with the column, role and constraint of ``term``."""
        return cls(**{field.name: getattr(term, field.name) for field in fields(ColumnTerm)})

    @property
    def is_constant(self) -> bool:
        """Whether the column has only one value."""
        return self.distinct_count <= 1

    def recount(self, values: EncodedValues) -> Term:
        """Return the term with the distinct count of ``values``."""
        return replace(self, distinct_count=count_distinct([values]))


@dataclass(frozen=True, slots=True, eq=False)
class Linear(ColumnTerm):
    """An unpenalized slope of a numeric column."""

    def _count_coefficients(self, k: int) -> int:
        return int(not self.is_constant)


@dataclass(frozen=True, slots=True, eq=False)
class Categorical(ColumnTerm):
    """Unpenalized contrasts between the levels of a factor."""

    def _count_coefficients(self, k: int) -> int:
        return self.distinct_count - 1


@dataclass(frozen=True, slots=True, eq=False)
class RandomEffect(ColumnTerm):
    """A ridge-penalized effect for each level of a factor, or slope of a numeric column."""

    is_factor: bool = True

    @classmethod
    def from_term(cls, term: ColumnTerm) -> Self:
        """Return the penalized form of a `Linear` or `Categorical` ``term``."""
        return replace(super().from_term(term), is_factor=isinstance(term, Categorical))

    @property
    def min_edf(self) -> int:
        """0, because the penalty has no null space."""
        return 0

    def _count_coefficients(self, k: int) -> int:
        return self.distinct_count if self.is_factor else 1

    def _format_text(self, k: int, smooth_options: str) -> str:
        return f's({self.alias}, bs = "re")'

    def _format_label(self, variable: str) -> str:
        return f"s({variable})"


@dataclass(frozen=True, slots=True, eq=False)
class Smooth(ColumnTerm):
    """A penalized spline, mgcv's ``s()``.

    Attributes
    ----------
    basis : str or None
        Its ``bs``; None is the default.
    fixed_k : int or None
        A basis size that replaces every requested one.
    """

    is_smooth: ClassVar[bool] = True

    basis: str | None = None
    fixed_k: int | None = None

    @property
    def min_edf(self) -> int:
        """1, for the straight line."""
        return 1

    def resolve_k(self, k: int) -> int:
        """Return ``fixed_k`` or else ``k``, limited to the number of distinct values."""
        return min(self.fixed_k or k, self.distinct_count)

    def _count_coefficients(self, k: int) -> int:
        # The centering constraint removes one, except in scasm, which imposes it during the fit.
        return k if self.monotonicity else k - 1

    def _format_text(self, k: int, smooth_options: str) -> str:
        if self.monotonicity:
            order = ", m = c(2, 2)" if k < MIN_CUBIC_K else ""
            smooth_options = f', bs = "sc", xt = "{self.monotonicity}"{order}'
        elif self.basis:
            smooth_options = f', bs = "{self.basis}"'
        return f"s({self._format_variable(self.alias)}, k = {k}{smooth_options})"

    def recount(self, values: EncodedValues) -> Term:
        """Return a `Linear` term if ``values`` has too few distinct values for a spline."""
        term = replace(self, distinct_count=count_distinct([values]))
        return term if term.distinct_count >= MIN_K else Linear.from_term(term)

    def _format_label(self, variable: str) -> str:
        return f"s({variable})"


@dataclass(frozen=True, slots=True, eq=False)
class UnpenalizedSmooth(Smooth):
    """A natural cubic spline with knots at quantiles, which ``option`` leaves unpenalized."""

    option: str = "fx = TRUE"

    def _format_text(self, k: int, smooth_options: str) -> str:
        return f's({self._format_variable(self.alias)}, k = {k}, bs = "cr", {self.option})'


@dataclass(frozen=True, slots=True, eq=False)
class Tensor(ColumnTerm):
    """A tensor product smooth. ``constructor`` is mgcv's "te", "ti" or "t2"."""

    constructor: str

    def _format_label(self, variable: str) -> str:
        return f"{self.constructor}({variable})"


@dataclass(frozen=True, slots=True, eq=False)
class Expression(Term):
    """Any other formula text, which mgcv expands into zero or more terms."""

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return the term for the compiled ``text``, which is also its name and alias."""
        return cls(text, text, text=text)


@dataclass(frozen=True, slots=True, eq=False)
class Removal(Expression):
    """Text that is subtracted from the preceding terms, as the intercept is in ``x - 1``."""

    operator: ClassVar[str] = "-"


@dataclass(frozen=True, slots=True, eq=False)
class BaseTerm(Term):
    """One term of mgcv's expansion of the base formula. ``alias`` is its label in R."""

    coefficient_count: int

    def _count_coefficients(self, k: int) -> int:
        return self.coefficient_count

    def _format_text(self, k: int, smooth_options: str) -> str:
        return ""  # The Expression of the base formula holds the text.


def create_term(
    column: Column, values: EncodedValues, monotonicity: Monotonicity | None = None
) -> ColumnTerm:
    """Return the default term for ``column``, whose training values are ``values``."""
    distinct_count = count_distinct([values])
    form: type[Categorical | Smooth | Linear]
    if isinstance(values, Factor):
        form = Categorical
    else:
        form = Smooth if distinct_count >= MIN_K else Linear
    return form(column.name, column.alias, distinct_count, monotonicity=monotonicity)


def count_coefficients(sized_terms: SizedTerms) -> int:
    """Return the number of coefficients of a model of ``sized_terms``, with its intercept."""
    return 1 + sum(term.count_coefficients(k) for term, k in sized_terms)


def count_distinct(columns: Sequence[EncodedValues]) -> int:
    """Return the number of distinct rows of one or more encoded ``columns``.

    In a single column, values that differ only by rounding count as one.
    """
    first, *others = map(np.ravel, np.broadcast_arrays(*(to_floats(c).T for c in columns)))
    if not others:
        return len(find_distinct_values(first))
    return len(pd.DataFrame(dict(enumerate([first, *others]))).drop_duplicates())


def format_terms(sized_terms: Iterable[SizedTerm], smooth_options: str = "") -> str:
    """Join ``sized_terms`` into the right-hand side of a formula; see `Term.format_for_r`."""
    sized_terms = list(sized_terms)
    # scasm() of mgcv 1.9.4 fails on a smooth without a penalty matrix.
    if any(term.is_smooth and term.monotonicity for term, _ in sized_terms):
        sized_terms = [
            (replace(term, option="sp = 0") if isinstance(term, UnpenalizedSmooth) else term, k)
            for term, k in sized_terms
        ]
    parts = (
        f" {term.operator} {text}"
        for term, k in sized_terms
        if (text := term.format_for_r(k, smooth_options))
    )
    return "".join(parts).removeprefix(" + ") or "1"
