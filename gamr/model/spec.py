"""The specification of a model: everything that a fit depends on, besides its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import inf
from numbers import Real
from typing import Any, Self

import numpy as np

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_boolean, check_choice
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.model.fit_arguments import parse_fit_arguments
from gamr.model.terms import Expression, SizedTerm, SizedTerms, format_terms

FITTERS = ("gam", "bam")
MODEL_FITTERS = (*FITTERS, "scasm")
NCV_METHODS = ("NCV", "QNCV")
LIKELIHOOD_METHODS = ("REML", "ML", "P-REML", "P-ML")
METHODS = ("REML", "ML", "GCV.Cp", "GACV.Cp", "P-REML", "P-ML", *NCV_METHODS)
# ``smooth_options`` that take a thin plate basis from the cache in the R environment `search`.
CACHED_BASIS = ', bs = "cached", xt = search'
OFFSET_TERM = Expression.from_text("offset(.offset)")


def create_offset_terms(expressions: Sequence[str], has_offset: bool) -> SizedTerms:
    """Return the term that sums ``expressions`` and, if ``has_offset``, the column ``.offset``.

    There is at most one, because mgcv ignores all offsets but the first. It is inside the formula,
    because predict.gam() ignores an offset that is an argument of the fit.
    """
    if not expressions:
        return ((OFFSET_TERM, 0),) * has_offset
    is_sum = len(expressions) + has_offset > 1
    summands = [".offset"] * has_offset + [f"({text})" if is_sum else text for text in expressions]
    return ((Expression.from_text(f"offset({' + '.join(summands)})"), 0),)


class FitterPolicy(Enum):
    """The cost above which ``gam`` is too slow, for each use of ``fitter="auto"``.

    The cost is ``row_count * coefficient_count**2 * feature_count``, because the time of one fit
    grows as rows times coefficients squared. A count that a policy does not use is 1.
    """

    SEARCH = 50_000
    """Rows, known before a search has a model: above this, its many fits take too long."""
    NEAR_SEPARATION = 5e8
    """All three counts: ``gam`` takes about a minute to add features one by one near separation."""
    SINGLE_FIT = 3e7
    """Rows and coefficients: one fit takes several seconds."""

    def is_gam_too_slow(
        self, row_count: int, coefficient_count: int = 1, feature_count: int = 1
    ) -> bool:
        """Return whether the cost exceeds this policy's threshold."""
        return row_count * coefficient_count**2 * feature_count > float(self.value)


def choose_fitter(
    requested: str,
    policy: FitterPolicy,
    row_count: int,
    coefficient_count: int = 1,
    feature_count: int = 1,
) -> str:
    """Return "gam" or "bam": ``requested`` itself, unless it is "auto" and ``policy`` decides."""
    check_choice("fitter", requested, ("auto", *FITTERS))
    if requested != "auto":
        return requested
    return "bam" if policy.is_gam_too_slow(row_count, coefficient_count, feature_count) else "gam"


def list_gam_methods(family: type[Family]) -> tuple[str, ...]:
    """Return the methods that ``gam`` uses as given for ``family``."""
    ncv_methods = NCV_METHODS if family.supports_ncv else ()
    if family.is_general:
        return ("REML", *ncv_methods)
    return ("REML", "ML", *ncv_methods) if family.has_theta else METHODS


def resolve_mgcv_method(
    method: str | None, fitter: str, family: type[Family], arguments: Mapping[str, Any]
) -> str:
    """Return the method that mgcv's ``fitter`` uses, given ``method`` and further ``arguments``."""
    if fitter != "gam":
        return method or ("fREML" if fitter == "bam" else "REML")
    method = "GCV.Cp" if method is None else method
    check_choice("method", method, METHODS)
    if method in NCV_METHODS:
        return method
    if arguments.get("nei") is not None:
        return "NCV"
    is_efs = "efs" in np.ravel(arguments.get("optimizer", ())).tolist()
    return method if method in list_gam_methods(family) and not is_efs else "REML"


@dataclass(frozen=True, slots=True)
class FitOptions:
    """How mgcv estimates a model. The fields are the estimators' parameters of the same names.

    ``arguments`` has the further arguments of the fitter, from `merge_fit_arguments`.
    """

    method: str = "REML"
    select: bool = False
    gamma: float = 1.0
    fitter: str = "gam"
    scale: float | None = None
    prior_precision: float = 0.0
    discrete: bool = field(default=True, kw_only=True)
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False, kw_only=True)
    rho: float | str | None = field(default=None, kw_only=True)
    """That of the parameter ``correlation``. After a fit it is never "auto"."""

    @property
    def is_bam(self) -> bool:
        """Whether the fitter is ``bam``."""
        return self.fitter == "bam"

    @property
    def r_arguments(self) -> dict[str, str | bool | float]:
        """The options as arguments of R's ``gam`` or ``bam``, or of gamr's ``estimate_gam``."""
        common: dict[str, Any] = {"select": bool(self.select), "gamma": float(self.gamma)}
        if self.scale is not None:
            common["scale"] = float(self.scale)
        if self.rho is not None:
            common["rho"] = self.rho
        if self.prior_precision:
            common["prior_precision"] = float(self.prior_precision)
        if self.is_bam:
            # A discrete fit implements REML only as fREML.
            method = "fREML" if self.discrete and self.method == "REML" else self.method
            return {"method": method, "discrete": bool(self.discrete), **common}
        return {"method": self.method, **common}

    def validate(self, family: Family) -> None:
        """Raise InputError for options that mgcv rejects or silently replaces for ``family``."""
        check_choice("fitter", self.fitter, MODEL_FITTERS)
        check_boolean("select", self.select)
        check_boolean("discrete", self.discrete)
        if not (isinstance(self.gamma, Real) and 0 < self.gamma < inf):
            raise InputError(f"gamma must be a positive number, not {self.gamma!r}.")
        self._validate_scale(family)
        self._validate_prior(family)
        self._validate_arguments()
        if self.is_bam and family.is_general:
            raise InputError(f"bam cannot fit family {family.name!r}. Use fitter='gam'.")
        if self.method not in (methods := self._list_methods(family)):
            raise InputError(
                f"method must be one of {format_list(methods)} for family {family.name!r} and "
                f"fitter {self.fitter!r}, not {self.method!r}."
            )

    def _validate_scale(self, family: Family) -> None:
        if self.scale is None:
            return
        # mgcv's likelihood methods fix the scale of the binomial and Poisson families at 1.
        is_adjustable = family.has_known_scale and not (family.has_theta or family.is_general)
        if is_adjustable and self.fitter == "gam" and self.method not in LIKELIHOOD_METHODS:
            if not (isinstance(self.scale, Real) and 0 < abs(self.scale) < inf):
                raise InputError(f"scale must be a nonzero number or None, not {self.scale!r}.")
            return
        if not (isinstance(self.scale, Real) and 0 < self.scale < inf):
            raise InputError(f"scale must be a positive number or None, not {self.scale!r}.")
        if family.has_known_scale or family.has_theta or family.predictor_count > 1:
            raise InputError(
                f"mgcv does not use scale for family {family.name!r}. Omit scale, or choose a "
                "family with a free scale, such as 'quasipoisson'."
            )

    def _validate_arguments(self) -> None:
        arguments = parse_fit_arguments(self.arguments, self.fitter)
        if "nei" in arguments and self.method not in NCV_METHODS:
            raise InputError(f"nei needs method='NCV' or 'QNCV', not {self.method!r}.")
        if "efs" in arguments.get("optimizer", ()) and self.method != "REML":
            raise InputError(f"optimizer='efs' needs method='REML', not {self.method!r}.")
        if "H" in arguments and self.prior_precision:
            raise InputError("H and prior_precision both set the fixed penalty. Omit one.")

    def _validate_prior(self, family: Family) -> None:
        precision = self.prior_precision
        if not (isinstance(precision, Real) and 0 <= precision < inf):
            raise InputError(f"prior_precision must be 0 or a positive number, not {precision!r}.")
        if precision and (self.is_bam or self.method != "REML" or family.predictor_count > 1):
            raise InputError(
                "prior_precision needs fitter='gam', method='REML' and one linear predictor. "
                "Change those, or omit prior_precision."
            )

    def _list_methods(self, family: Family) -> tuple[str, ...]:
        methods = list_gam_methods(type(family))
        if self.is_bam and self.discrete:
            return ("REML", "fREML", "NCV")
        if self.is_bam:
            return ("fREML", *(method for method in methods if method not in NCV_METHODS))
        return ("REML",) if self.fitter == "scasm" else methods


@dataclass(frozen=True, slots=True, eq=False)
class ModelSpec:
    """A model that is ready to fit to columns with its terms' aliases.

    Attributes
    ----------
    predictors : tuple of SizedTerms
        The terms of each linear predictor, in formula order.
    knots : mapping
        The user's knots, by alias.
    objects : mapping
        The data that the formulas read as ``objects$name``, from `ObjectConverter`.
    shared_terms : tuple of (str, SizedTerms)
        The left side, such as "1 + 2", and the terms of each formula that linear predictors share.
    """

    family: Family
    predictors: tuple[SizedTerms, ...]
    options: FitOptions = field(default_factory=FitOptions)
    knots: Mapping[str, FloatArray] = field(default_factory=dict)
    objects: Mapping[str, Any] = field(default_factory=dict)
    shared_terms: tuple[tuple[str, SizedTerms], ...] = field(default=(), kw_only=True)

    @classmethod
    def from_terms(
        cls,
        sized_terms: Iterable[SizedTerm],
        family: Family,
        options: FitOptions,
        *,
        base_formula: str = "",
        base_offsets: Sequence[str] = (),
        has_offset: bool = False,
    ) -> Self:
        """Return the spec of ``base_formula`` (compiled), ``sized_terms`` and the offsets."""
        base = [(Expression.from_text(base_formula), 0)] if base_formula else []
        offset = create_offset_terms(base_offsets, has_offset)
        first: SizedTerms = (*base, *sized_terms, *offset)
        return cls(family, tuple(family.expand_predictors(first, ())), options)

    @classmethod
    def from_formulas(
        cls,
        formulas: Sequence[str],
        family: Family,
        options: FitOptions,
        knots: Mapping[str, FloatArray],
    ) -> Self:
        """Return the spec whose `formulas` are ``formulas``, as a model file stores them."""
        sides = [
            (left.strip(), ((Expression.from_text(right), 0),))
            for left, _, right in (formula.partition("~ ") for formula in formulas)
        ]
        predictors = tuple(terms for left, terms in sides if not left[:1].isdigit())
        shared_terms = tuple(sides[len(predictors) :])
        return cls(family, predictors, options, knots, shared_terms=shared_terms)

    @property
    def formulas(self) -> tuple[str, ...]:
        """The R formula of each linear predictor, under the columns' aliases."""
        return self.format_formulas()

    def format_formulas(self, smooth_options: str = "") -> tuple[str, ...]:
        """Return `formulas`, with ``smooth_options`` in each smooth that has the default basis."""
        first, *others = (format_terms(terms, smooth_options) for terms in self.predictors)
        shared = (f"{left} ~ {format_terms(terms)}" for left, terms in self.shared_terms)
        return (f"y ~ {first}", *(f"~ {right_side}" for right_side in others), *shared)
