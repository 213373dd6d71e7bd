"""The base class of families with a linear predictor for each parameter of the distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import floor, log10
from typing import Any, ClassVar, NamedTuple, Self, override

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.families.base import Family
from gamr.prediction.means import Mean

# mgcv's standard deviation is at least b, which is 0.01 in any unit of the target. That is
# harmless while the residuals are several times as large.
MIN_RESIDUAL_SD_FOR_DEFAULT_B = 0.05


class LinearPredictor(NamedTuple):
    """What a linear predictor models, and its valid links with R's default first."""

    label: str
    links: tuple[str, ...] = ("identity",)


class DistributionalFamily(Family):
    """A family whose R constructor takes a list of links.

    ``link`` is that of the first linear predictor. If another differs from its default,
    ``parameters`` has the whole list under "link".
    """

    is_general = True
    predictors: ClassVar[tuple[LinearPredictor, ...]]
    residual_types: ClassVar[tuple[str, ...]] = ("deviance", "pearson", "response")
    has_known_scale = True
    has_scale_bound: ClassVar[bool] = False
    """Whether the parameter ``b`` is a lower bound on a scale in the unit of the target."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.links = cls.predictors[0].links

    @classmethod
    @override
    def from_arguments(
        cls, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        if not isinstance(link, list | tuple):
            return super().from_arguments(link, parameters)
        if len(link) != len(cls.predictors):
            raise InputError(
                f"Family {cls.name!r} takes {format_count(len(cls.predictors), 'link')}, one for "
                f"each linear predictor, not {len(link)}. Pass that many, or the first as a string."
            )
        for name, predictor in zip(link, cls.predictors, strict=True):
            if name not in predictor.links:
                raise InputError(
                    f"Family {cls.name!r} has no link {name!r} for the {predictor.label}. "
                    f"Choose from {format_list(predictor.links)}."
                )
        family = super().from_arguments(link[0], parameters)
        if tuple(link) == family.predictor_links:
            return family
        return replace(family, parameters=(*family.parameters, ("link", tuple(link))))

    @property
    def predictor_links(self) -> tuple[str, ...]:
        """The link of each linear predictor."""
        defaults = (self.link, *(predictor.links[0] for predictor in self.predictors[1:]))
        links: Any = dict(self.parameters).get("link", defaults)
        return tuple(links)

    @property
    @override
    def predictor_count(self) -> int:
        return len(self.predictors)

    @property
    @override
    def r_arguments(self) -> dict[str, Any]:
        return super().r_arguments | {"link": self.predictor_links}

    @override
    def describe_mean(self, theta: FloatArray | None) -> Mean:
        bound = self.r_arguments.get("b") if self.has_scale_bound else None
        return Mean(self.mean_function, list(self.predictor_links), [], bound)

    @override
    def list_predictor_labels(self, classes: Sequence[Any] | None) -> list[str]:
        return [f"Partial effect: {predictor.label}" for predictor in self.predictors]

    def adapt_to_noise(self, estimate_residual_sd: Callable[[], float]) -> Self:
        """Lower the default ``b`` to the power of 10 that is 1% to 10% of small residuals."""
        if not self.has_scale_bound or "b" in dict(self.parameters):
            return self
        if not 0 < (residual_sd := estimate_residual_sd()) < MIN_RESIDUAL_SD_FOR_DEFAULT_B:
            return self
        b = self._convert_scale_bound(float(f"1e{floor(log10(residual_sd)) - 1}"))
        return self if b is None else replace(self, parameters=(*self.parameters, ("b", b)))

    @staticmethod
    def _convert_scale_bound(min_scale: float) -> float | None:
        """Return the ``b`` that bounds the scale at ``min_scale``; None to keep the default."""
        return min_scale
