"""A target whose rows have different distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, override

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family, FamilyParameters
from gamr.model.families.beta import Beta
from gamr.model.families.binomial import Binomial
from gamr.model.families.fixed_parameter import FixedTweedie
from gamr.model.families.gamma import Gamma
from gamr.model.families.gaussian import Gaussian
from gamr.model.families.inverse_gaussian import InverseGaussian
from gamr.model.families.negative_binomial import NegativeBinomial
from gamr.model.families.poisson import Poisson
from gamr.model.families.scaled_t import ScaledT
from gamr.model.families.tweedie import Tweedie
from gamr.prediction.columns import encode_family_index
from gamr.prediction.means import Mean
from gamr.prediction.vectors import Vector

# The families with one target column, a likelihood, and a mean that is the inverse link.
MEMBER_CLASSES = (
    Beta, Binomial, Gamma, Gaussian, InverseGaussian, NegativeBinomial, Poisson, ScaledT, Tweedie,
    FixedTweedie,
)  # fmt: skip
DEFAULT_INDEX_COLUMN = "family_index"


class GroupedFamily(Family):
    """Several families with one linear predictor. The target's second column numbers them from 1.

    ``parameters`` has "fl", the name, link and parameters of each member, and "index_column".
    """

    name = "gfam"
    links = ("identity",)
    parameter_names = ("fl",)
    response_widths = (2,)
    residual_types = ("deviance", "working", "response")
    has_known_scale = True
    has_theta = True
    # mgcv omits weights from the derivatives of an exponential family.
    accepts_weights = False
    draws_from_predictor = True
    predictor_description = "the linear predictor, under the link of each row's family"

    @classmethod
    def from_arguments(
        cls, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        """Validate ``parameters["fl"]``. Each member has its own link, so ``link`` is None."""
        members = parameters.get("fl") if isinstance(parameters, Mapping) else None
        is_list = isinstance(members, Sequence) and not isinstance(members, str)
        if link is not None or not (is_list and members) or len(parameters or {}) > 1:
            raise InputError(
                f"Family {cls.name!r} takes no link, and one parameter that lists its families, as "
                "in family_params={'fl': ['binomial', {'family': 'Gamma', 'link': 'log'}]}."
            )
        fields: Any = tuple((f.name, f.link, f.parameters) for f in map(_create_member, members))
        return cls(cls.links[0], (("fl", fields),))

    @property
    def members(self) -> list[Family]:
        """The family of each index, in order."""
        fields: Any = dict(self.parameters)["fl"]
        return [_find_member_class(name)(link, _to_pairs(pairs)) for name, link, pairs in fields]

    @property
    @override
    def index_column(self) -> str:
        return str(dict(self.parameters).get("index_column", DEFAULT_INDEX_COLUMN))

    @property
    @override
    def member_count(self) -> int:
        return len(self.members)

    @property
    @override
    def r_arguments(self) -> dict[str, Any]:
        return {"fl": [member.to_r() for member in self.members]}

    @override
    def describe_mean(self, theta: FloatArray | None) -> Mean:
        return Mean("grouped", [member.link for member in self.members], [])

    @override
    def adapt_to_target(self, dataset: Dataset) -> Self:
        self.check_response_width(dataset)
        name = dataset.extra_targets[0].name
        if not isinstance(name, str):
            return self
        return replace(self, parameters=(*self.parameters, ("index_column", name)))

    @override
    def encode_response(self, dataset: Dataset) -> FloatArray:
        y = super().encode_response(dataset)
        vector = Vector(self.index_column, dataset.extra_targets[0])
        index = encode_family_index(vector, self.index_column, self.member_count)
        for number, member in enumerate(self.members, 1):
            if not (index == number).any():
                raise InputError(
                    f"No row has the family index {number}. Remove {member.name!r} from fl."
                )
            label = f"{dataset.target_label} at family index {number}"
            member.check_response(y[index == number, 0], label)
        return y


def _find_member_class(name: object) -> type[Family]:
    for cls in MEMBER_CLASSES:
        if cls.has_name(name):
            return cls
    names = [cls.name for cls in MEMBER_CLASSES]
    raise InputError(
        f"Family 'gfam' cannot contain {name!r}. Choose from {format_list(names, len(names))}."
    )


def _create_member(member: Any) -> Family:
    """Return the family of ``member``: a name, or a dict with "family" and R's arguments."""
    arguments = dict(member) if isinstance(member, Mapping) else {"family": member}
    cls = _find_member_class(arguments.pop("family", None))
    family = cls.from_arguments(arguments.pop("link", None), arguments)
    if family.has_theta and "theta" in arguments:
        raise InputError(
            f"mgcv's 'gfam' cannot fix theta of family {family.name!r}. Omit theta from fl."
        )
    return family


def _to_pairs(pairs: Any) -> FamilyParameters:
    return tuple((name, value) for name, value in pairs)
