"""The configuration of a search. Values that users cannot set are in `tuning`."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gamr._utils.parameters import (
    POSITIVE_FRACTION,
    Choice,
    Constraint,
    Integer,
    Interval,
    Nullable,
    SequenceOf,
    validate_parameters,
)
from gamr._utils.typing import Seed
from gamr.data.missing import SpecialValues
from gamr.data.series import AR1
from gamr.data.splitting import MIN_TRAINING_ROWS, is_splitter
from gamr.errors import InputError
from gamr.model.column_groups import ColumnGroups
from gamr.model.monotone import Monotone
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.constraints import Constraints, parse_feature_names
from gamr.search.tuning import N_ALTERNATIVES

RULE_NAMES = ("adaptive", "paper")
OPTION_CONSTRAINTS: dict[str, Constraint] = {
    "variant": Choice(("guided", "paper")),
    "n_restarts": Integer(1),
    "n_generations": Integer(1),
    "patience": Integer(1),
    "memory_size": Integer(2),
    "hmcr": SequenceOf(POSITIVE_FRACTION, length=2),
    "mutation": SequenceOf(POSITIVE_FRACTION, length=2),
    "time_limit": Nullable(Interval(0, closed="both")),
}


@dataclass(frozen=True)
class SearchOptions:
    """The algorithm and its budget, which do not affect the definition of the best subset.

    Attributes
    ----------
    n_alternatives : int
        The number of runners-up that the guided search evaluates.
    exact : bool
        Whether branch and bound follows the heuristic search.

    The other attributes are the `HybridSearch` parameters of the same names.
    """

    variant: str = "guided"
    n_restarts: int = 1
    memory_size: int = 15
    n_generations: int = 15
    patience: int = 5
    hmcr: tuple[float, float] = (0.05, 0.35)
    mutation: tuple[float, float] = (0.9, 0.1)
    subsample: Any = None
    n_alternatives: int = N_ALTERNATIVES
    exact: bool = False
    time_limit: float | None = None

    def __post_init__(self) -> None:
        validate_parameters(vars(self), OPTION_CONSTRAINTS)
        if self.subsample is None:
            return
        if not is_splitter(self.subsample):
            Integer(MIN_TRAINING_ROWS).check_value("subsample", self.subsample)
        if self.exact:
            raise InputError(
                f"An exact search cannot use subsample={self.subsample!r}: a subsample proves "
                "nothing about all rows. Remove subsample."
            )


@dataclass(frozen=True)
class ModelOptions:
    """The `HybridSearch` parameters that define each subset's model.

    `build_search_space` validates them against the data.
    """

    family: str = "auto"
    link: str | None = None
    base: str | None = None
    special_values: SpecialValues = None
    monotone: Monotone = None
    fitter: str = "auto"
    correlation: AR1 | None = None


@dataclass(frozen=True)
class SearchConfig:
    """Everything that the result of a search depends on, besides its data.

    Attributes
    ----------
    holdout : float, splitter or None
        The test rows of a second search, which scores the whole procedure.
    rule : {"adaptive", "paper"}
        The definition of the terms, the score and the significance limit.
    treatment : collection of str
        The features whose effect is to be estimated.
    interactions : int
        The maximum number of pairs, including the joint terms that the search offers.
    joint : tuple of tuple of str
        The columns of each joint term that replaces their own terms.
    """

    constraints: Constraints = field(default_factory=Constraints)
    basis_size: BasisSizePolicy = field(default_factory=BasisSizePolicy)
    options: SearchOptions = field(default_factory=SearchOptions)
    model: ModelOptions = field(default_factory=ModelOptions)
    holdout: Any = None
    random_state: Seed = None
    rule: str = "adaptive"
    treatment: Collection[str] = ()
    interactions: int = 0
    joint: tuple[tuple[str, ...], ...] = ()

    def __post_init__(self) -> None:
        Choice(RULE_NAMES).check_value("rule", self.rule)
        object.__setattr__(self, "treatment", parse_feature_names(self.treatment, "treatment"))
        Integer(0).check_value("interactions", self.interactions)
        object.__setattr__(self, "joint", ColumnGroups.from_parameters(None, self.joint).joint)

    def with_constraints(self, **changes: Any) -> Self:
        """Return a copy with ``changes`` applied to ``constraints``."""
        return replace(self, constraints=replace(self.constraints, **changes))

    def with_options(self, **changes: Any) -> Self:
        """Return a copy with ``changes`` applied to ``options``."""
        return replace(self, options=replace(self.options, **changes))
