"""The terms of several columns: the interaction of a pair, and the joint surface of a group.

A pair is added to the terms of its two columns, its parents, and is centred so that they remain
average effects. It is 0 in a row in which either parent is imputed. A joint term replaces its
parents. Neither has a basis size ``k`` that a search varies.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import floor, log10, prod
from typing import NamedTuple

import numpy as np

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import ALIAS, EncodedValues, to_floats
from gamr.model.logarithm import format_r_number
from gamr.model.terms import MIN_K, ColumnTerm, RandomEffect, Term, count_distinct

# mgcv's default for a margin of a tensor product. It gives a pair at most 16 coefficients.
MARGIN_K = 5
# A column without an effect of its own is a line, yet its interaction may be curved.
LINE_MARGIN_K = 4
# A joint surface has one basis function for this many rows, which keeps its concurvity by chance
# near 1 / 20. The minimum is a 4 by 4 tensor product, and the maximum bounds the time of a fit.
ROWS_PER_JOINT_FUNCTION = 20
MIN_JOINT_SIZE = 16
MAX_JOINT_SIZE = 64
# With MIN_K functions on each axis, a further column would exceed MAX_JOINT_SIZE.
MAX_JOINT_COLUMNS = 3
# An isotropic penalty treats one unit of each column alike. Up to this ratio of standard deviations
# that does little harm even if the units differ.
MAX_ISOTROPIC_RATIO = 3
# The set-up of a thin plate basis is quadratic in its knots, of which mgcv takes 2,000 by default.
# These are at least 8 for each basis function.
CURVE_KNOT_COUNT = 200
SURFACE_KNOT_COUNT = 512
# The weight of the squared sum of a pair's level effects, relative to their sum of squares. The sum
# duplicates a parent, whose standard error then grows by at most about 1% of the effects' spread.
LEVEL_SUM_PENALTY = 10_000
# mgcv loses precision on a multiplier whose standard deviation is beyond 10 to this power or its
# reciprocal.
MAX_UNSCALED_EXPONENT = 3

# The text of `_format_level_penalty`, and that of a basis from its last aliases to its ``xt``.
_PENALTY_ENTRY = re.compile(rf"NULL|list\(S = diag\(\d+\) \+ {LEVEL_SUM_PENALTY}, rank = \d+\)")
_PENALIZED_CALL = re.compile(
    rf'(?P<variables>(?:(?:{ALIAS.pattern}), )+)(?:k = \d+, )?bs = (?:"re"|c\("cr", "re"\)), '
    rf"xt = (?P<xt>(?:list\((?:{_PENALTY_ENTRY.pattern}), )?(?:{_PENALTY_ENTRY.pattern}))"
)


class InteractionForm(StrEnum):
    """The form of a term of several columns."""

    TENSOR = "tensor interaction"
    """Two numeric columns of more than two values each: ``ti(a, b)``."""
    DIFFERENCE_SMOOTHS = "difference smooths"
    """A smooth and a factor: a curve for each level."""
    VARYING_SLOPE = "varying slope"
    """A smooth and a two-valued column: the difference between those values is a curve."""
    SLOPES = "slopes"
    """A line and a factor: a ridge-penalized slope for each level."""
    PRODUCT = "product"
    """A line and a two-valued column: one coefficient."""
    CELLS = "cell effect"
    """Two factors: a ridge-penalized effect for each combination of levels."""
    SURFACE = "joint surface"
    """The form of a `JointTerm`."""


class _Basis(NamedTuple):
    """The call ``constructor(variables, options)`` of mgcv, and the sizes of its basis."""

    constructor: str
    variables: Sequence[str]
    options: str
    coefficient_count: int
    null_space_dimension: int

    @property
    def text(self) -> str:
        return f"{self.constructor}({', '.join(self.variables)}, {self.options})"

    @property
    def label(self) -> str:
        return f"{self.constructor}({','.join(self.variables)})"


@dataclass(frozen=True, slots=True, eq=False)
class MultiColumnTerm(Term):
    """A term that is generated from the terms ``parents`` of its columns.

    Attributes
    ----------
    r_text, mgcv_label : str
        Its formula text, and mgcv's label, under the aliases.
    coefficient_count, null_space_dimension : int
        The number of its coefficients, and of those that no penalty shrinks.
    """

    parents: tuple[Term, ...]
    form: InteractionForm
    r_text: str
    mgcv_label: str
    coefficient_count: int
    null_space_dimension: int

    @property
    def column_names(self) -> tuple[str, ...]:
        """The user's names of the columns of ``parents``."""
        return tuple(parent.name for parent in self.parents)

    @property
    def column_aliases(self) -> tuple[str, ...]:
        """The alias of each column that the term reads: those of ``parents``, then indicators."""
        aliases = [parent.alias for parent in self.parents]
        return tuple(dict.fromkeys([*aliases, *(m[0] for m in ALIAS.finditer(self.r_text))]))

    @property
    def label(self) -> str:
        """The label in mgcv's summary, under the user's column names."""
        names = {parent.alias: parent.name for parent in self.parents}
        for parent in self.parents:
            names |= zip(parent.indicator_aliases, parent.indicator_names, strict=False)
        return ALIAS.sub(lambda match: names.get(match[0], match[0]), self.mgcv_label)

    @property
    def r_label(self) -> str:
        """The label in mgcv's summary, under the aliases."""
        return self.mgcv_label

    @property
    def min_edf(self) -> int:
        """The dimension of the null space of the penalties."""
        return self.null_space_dimension

    def _count_coefficients(self, k: int) -> int:
        return self.coefficient_count

    def _format_text(self, k: int, smooth_options: str) -> str:
        return self.r_text


@dataclass(frozen=True, slots=True, eq=False)
class PairTerm(MultiColumnTerm):
    """The interaction of two columns, in addition to their own terms."""


@dataclass(frozen=True, slots=True, eq=False)
class JointTerm(MultiColumnTerm):
    """One surface of several numeric columns, instead of their own terms."""


def describe_pair_restriction(term: Term) -> str | None:
    """Return why ``term`` cannot be a parent of a pair; None if it can."""
    if not isinstance(term, ColumnTerm):
        return "it has no term of its own"
    if term.is_constant:
        return "it has only one value"
    return "it is monotone, and a term of two columns is not" if term.monotonicity else None


def describe_joint_restriction(term: Term, values: Mapping[str, EncodedValues]) -> str | None:
    """Return why ``term`` cannot be a parent of a joint term; None if it can.

    ``values`` has the training values by alias.
    """
    if restriction := describe_pair_restriction(term):
        return restriction
    if isinstance(values[term.alias], Factor):
        return "it is categorical"
    return f"it has fewer than {MIN_K} distinct values" if _count_values(term) < MIN_K else None


def create_pair_term(
    first: Term,
    second: Term,
    values: Mapping[str, EncodedValues],
    *,
    is_shape_constrained: bool = False,
) -> PairTerm:
    """Return the interaction of the terms ``first`` and ``second``, in the form that suits theirs.

    ``values`` has the training values of their columns and indicators, by alias.
    ``is_shape_constrained`` is whether ``scasm`` may fit the model.
    """
    parents = (first, second)
    factors = [term for term in parents if isinstance(values[term.alias], Factor)]
    is_surface = not factors and min(map(_count_values, parents)) >= MIN_K
    # A discrete bam would sort the margins by size, and change the label.
    smooths = sorted((t for t in parents if is_surface or t.is_smooth), key=_choose_margin_size)
    lines = [term for term in parents if term not in factors and term not in smooths]
    indicators = _list_indicator_aliases(parents)
    multipliers = [_format_centred(term, _read_numbers(term, values)) for term in lines]
    multipliers += [f"1 - {alias}" for alias in indicators]
    product = " * ".join(f"({text})" if len(multipliers) > 1 else text for text in multipliers)
    if len(lines) == len(parents):
        form, text, label, sizes = InteractionForm.PRODUCT, f"I({product})", f"I({product})", (1, 1)
    else:
        # "sz" loses its constraint if it has a `by` variable, and scasm cannot set it up.
        form, basis = _choose_pair_basis(smooths, factors, not (indicators or is_shape_constrained))
        label, sizes = basis.label, (basis.coefficient_count, basis.null_space_dimension)
        if product:
            basis = basis._replace(options=f"{basis.options}, by = I({product})")
            label += f":I({product})"
        text = basis.text
    name, alias = _join_parents(parents, ":")
    return PairTerm(name, alias, parents, form, text, label, *sizes, indicator_aliases=indicators)


def create_joint_term(terms: Sequence[Term], values: Mapping[str, EncodedValues]) -> JointTerm:
    """Return one surface of the columns of ``terms``, whose training values are in ``values``.

    Two columns of similar spread, such as coordinates, get an isotropic thin plate spline. Any
    others get a tensor product, which does not depend on their units. Of the forms of ``terms``,
    only a logarithm applies. An imputed value counts as observed, so that the other column still
    has an effect in that row.
    """
    parents, variables = tuple(terms), [_format_variable(term) for term in terms]
    columns = [_read_numbers(term, values) for term in terms]
    size = int(np.clip(len(columns[0]) // ROWS_PER_JOINT_FUNCTION, MIN_JOINT_SIZE, MAX_JOINT_SIZE))
    deviations = [column.std() for column in columns]
    if (
        len(parents) == 2
        and max(deviations) <= MAX_ISOTROPIC_RATIO * min(deviations)
        and min(map(_count_values, parents)) ** 2 >= size
        and count_distinct(columns) > size
    ):
        options = f"k = {size}, xt = list(max.knots = {SURFACE_KNOT_COUNT})"
        basis = _Basis("s", variables, options, size - 1, len(parents))
    else:
        axis_size = max(round(size ** (1 / len(parents))), MIN_K)
        # A discrete bam would sort the margins by size, and change the label.
        margins = sorted(parents, key=lambda term: min(axis_size, _count_values(term)))
        variables = [_format_variable(term) for term in margins]
        sizes = [min(axis_size, _count_values(term)) for term in margins]
        basis = _Basis("te", variables, _format_sizes(sizes), prod(sizes) - 1, 2 ** len(sizes) - 1)
    return JointTerm(
        *_join_parents(parents, ","),
        parents,
        InteractionForm.SURFACE,
        basis.text,
        basis.label,
        basis.coefficient_count,
        basis.null_space_dimension,
        indicator_aliases=_list_indicator_aliases(parents),
    )


def resize_level_penalties(term: Term, values: Mapping[str, EncodedValues]) -> Term:
    """Return ``term`` with the penalty on each factor of a pair sized for its levels in ``values``.

    It edits the formula text, because a spec from a model file has no `PairTerm`.
    """

    def resize_call(call: re.Match[str]) -> str:
        columns = (values.get(match[0]) for match in ALIAS.finditer(call["variables"]))
        factors = [column for column in columns if isinstance(column, Factor)]
        if not factors:
            return call[0]
        # `xt` has one entry for each variable, and the factors are the last variables.
        entry_count = len(_PENALTY_ENTRY.findall(call["xt"]))
        counts = iter(([0] * entry_count + [len(f.levels) for f in factors])[-entry_count:])

        def resize_entry(entry: re.Match[str]) -> str:
            level_count = next(counts)
            return entry[0] if entry[0] == "NULL" else _format_penalty(level_count)

        return call[0].removesuffix(call["xt"]) + _PENALTY_ENTRY.sub(resize_entry, call["xt"])

    if isinstance(term, PairTerm):
        return replace(term, r_text=_PENALIZED_CALL.sub(resize_call, term.r_text))
    if term.text is None or (text := _PENALIZED_CALL.sub(resize_call, term.text)) == term.text:
        return term
    return replace(term, text=text)


def _choose_pair_basis(
    smooths: Sequence[Term], factors: Sequence[Term], allows_sz: bool
) -> tuple[InteractionForm, _Basis]:
    """Return the form and the basis for the parents that are not multipliers."""
    variables = [_format_variable(term) for term in (*smooths, *factors)]
    sizes = list(map(_choose_margin_size, smooths))
    curve_size, cell_count = prod(k - 1 for k in sizes), prod(map(_count_values, factors))
    if not factors:
        form = InteractionForm.TENSOR if len(smooths) > 1 else InteractionForm.VARYING_SLOPE
        return form, _Basis("ti", variables, _format_sizes(sizes), curve_size, 1)
    penalty = ", ".join(map(_format_level_penalty, factors))
    if len(factors) > 1:  # A discrete bam would reorder the variables of s(a, b, bs = "re").
        options = f'bs = "re", xt = list({penalty})'
        return InteractionForm.CELLS, _Basis("ti", variables, options, cell_count, 0)
    if not smooths:
        options = f'bs = "re", xt = {penalty}'
        return InteractionForm.SLOPES, _Basis("s", variables, options, cell_count, 0)
    if isinstance(factors[0], RandomEffect) or not allows_sz:  # "sz" accepts no new level.
        options = f'k = {sizes[0]}, bs = c("cr", "re"), xt = list(NULL, {penalty})'
        basis = _Basis("ti", variables, options, curve_size * cell_count, 0)
    else:
        # m = c(1, 0) penalizes the slope and drops the constant, which would duplicate the factor's
        # own term. With an id, all levels have one smoothing parameter.
        options = (
            f'k = {sizes[0]}, bs = "sz", m = c(1, 0), id = "{smooths[0].alias}:{factors[0].alias}",'
            f" xt = list(max.knots = {CURVE_KNOT_COUNT})"
        )
        basis = _Basis("s", variables, options, curve_size * (cell_count - 1), 0)
    return InteractionForm.DIFFERENCE_SMOOTHS, basis


def _format_level_penalty(factor: Term) -> str:
    """Return the ``xt`` of a ridge penalty on the levels of ``factor`` that holds their sum near 0.

    A shrunken factor gets mgcv's plain ridge penalty, which suits any number of levels.
    """
    return "NULL" if isinstance(factor, RandomEffect) else _format_penalty(_count_values(factor))


def _format_penalty(level_count: int) -> str:
    return f"list(S = diag({level_count}) + {LEVEL_SUM_PENALTY}, rank = {level_count})"


def _choose_margin_size(term: Term) -> int:
    return min(MARGIN_K if term.is_smooth else LINE_MARGIN_K, _count_values(term))


def _join_parents(parents: Sequence[Term], separator: str) -> tuple[str, str]:
    """Return the name and the alias of a term of ``parents``."""
    return separator.join(t.name for t in parents), separator.join(t.alias for t in parents)


def _list_indicator_aliases(parents: Sequence[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(alias for term in parents for alias in term.indicator_aliases))


def _count_values(term: Term) -> int:
    assert isinstance(term, ColumnTerm)
    return term.distinct_count


def _read_numbers(term: Term, values: Mapping[str, EncodedValues]) -> FloatArray:
    numbers = to_floats(values[term.alias])
    return term.logarithm.transform_values(numbers) if term.logarithm else numbers


def _format_variable(term: Term) -> str:
    return term.logarithm.format_call(term.alias) if term.logarithm else term.alias


def _format_sizes(sizes: Sequence[int]) -> str:
    return f"k = c({', '.join(map(str, sizes))})" if len(set(sizes)) > 1 else f"k = {sizes[0]}"


def _format_centred(term: Term, numbers: FloatArray) -> str:
    """Return the variable of ``term`` minus the mean of its ``numbers``, as R deparses that."""
    exponent = floor(log10(numbers.std()))
    # The mean is in the label, so it is rounded, to within 0.5% of the standard deviation. R
    # deparses at most 15 digits.
    mean = float(f"{round(float(numbers.mean()), 2 - exponent):.15g}")
    text = f"{_format_variable(term)} {'+' if mean < 0 else '-'} {format_r_number(abs(mean))}"
    if abs(exponent) <= MAX_UNSCALED_EXPONENT:
        return text
    return f"({text})/{format_r_number(float(f'1e{exponent}'))}"
